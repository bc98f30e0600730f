#include "pipeline/engine/lane.h"

namespace lagline {
namespace {

// What a batch grows to on its way, as a multiple of its size when emitted.
constexpr uint64_t kGrowthOfRawBytes = 5;
constexpr uint64_t kGrowthOfRecords = 2;
// This keeps a worker busy during a commit.
constexpr uint64_t kUncommittedBytesPerWorker = 2 << 20;

}  // namespace

/// A batch on its way to becoming a transaction. Whichever thread comes first does the work.
class Lane::Job {
 public:
  Job(const Topology::Input& input, Batch batch, Transaction progress, Decoder decode, uint64_t memory)
      : reserved(memory),
        taken_up(input.station->now()),
        input_(input),
        batch_(std::move(batch)),
        decode_(std::move(decode)),
        transaction_(std::move(progress)) {}

  void run_unless_taken() {
    if (taken_.exchange(true)) return;
    try {
      deliver();
    } catch (...) {
      failure_ = std::current_exception();
    }
    done_ = true;
    done_.notify_one();
  }

  [[nodiscard]] bool done() const { return done_; }

  Transaction take_result() {
    run_unless_taken();
    done_.wait(false);
    if (failure_) std::rethrow_exception(failure_);
    return std::move(transaction_);
  }

  void cancel() {
    if (taken_.exchange(true)) done_.wait(false);
  }

  const uint64_t reserved;
  const Instant taken_up;
  size_t record_count = 0;  // once it is done

 private:
  void deliver() {
    Batch batch = std::move(batch_);
    Batch rejected(batch.tag);
    if (decode_) std::exchange(decode_, {})(batch, rejected);
    record_count = batch.records.size();
    if (batch.records.empty() && rejected.records.empty()) return;
    if (input_.source->emits_results()) return input_.router->take_uncounted(batch, transaction_, *input_.reporter);
    input_.router->deliver(batch, rejected, transaction_, *input_.reporter);
  }

  const Topology::Input& input_;
  Batch batch_;
  Decoder decode_;
  Transaction transaction_;
  std::exception_ptr failure_;
  std::atomic<bool> taken_ = false;
  std::atomic<bool> done_ = false;
};

Lane::Lane(const Topology::Input& input, Shared shared)
    : input_(input),
      shared_(shared),
      uncommitted_(kUncommittedBytesPerWorker * std::max<size_t>(shared.workers.size(), 2)) {}

void Lane::emit(Batch batch, Transaction progress, Decoder decode) {
  if (decode) wait_for_the_disk();
  const uint64_t memory = batch.arena().bytes_held() * (decode ? kGrowthOfRawBytes : kGrowthOfRecords);
  reserve_memory(memory);
  start_job(std::move(batch), std::move(progress), std::move(decode), memory);
}

void Lane::emit_at_once(Batch batch, Transaction progress) {
  const uint64_t memory = batch.arena().bytes_held() * kGrowthOfRecords;
  shared_.budget.exchange(0, memory);
  start_job(std::move(batch), std::move(progress), {}, memory);
}

void Lane::start_job(Batch batch, Transaction progress, Decoder decode, uint64_t memory) {
  auto job = std::make_shared<Job>(input_, std::move(batch), std::move(progress), std::move(decode), memory);
  // A lone batch is done here when the source runs dry, which is quicker than waking a worker.
  if (!in_flight_.empty()) shared_.workers.offer([job] { job->run_unless_taken(); });
  in_flight_.push_back(std::move(job));
  while (!in_flight_.empty() && (in_flight_.front()->done() || in_flight_.size() > 2 * shared_.workers.size())) {
    submit_oldest();
  }
}

void Lane::save(Transaction progress) { emit_at_once(Batch(""), std::move(progress)); }

void Lane::flush() {
  while (!in_flight_.empty()) submit_oldest();
}

void Lane::sync() {
  flush();
  shared_.committer.sync();
}

bool Lane::try_sync() {
  flush();
  return shared_.committer.try_commit();
}

void Lane::rest() {
  input_.station->rest();
  flush();
}

void Lane::abandon() {
  for (const std::shared_ptr<Job>& job : std::exchange(in_flight_, {})) {
    job->cancel();
    shared_.budget.exchange(job->reserved, 0);
  }
}

void Lane::reserve_memory(uint64_t bytes) {
  if (shared_.budget.try_take(bytes)) return;
  // What this lane holds is freed only by a commit, so waiting without one could wait forever.
  flush();
  const Station::Holding holding(*input_.station, "");
  do {
    shared_.committer.sync();
  } while (!shared_.budget.try_take(bytes, std::chrono::milliseconds(50)));
}

/// Raw bytes come from a file, where they are safe. Reading far ahead of the commits would only use up memory.
void Lane::wait_for_the_disk() {
  if (uncommitted_.try_take(0)) return;
  const Station::Holding holding(*input_.station, "");
  if (!uncommitted_.try_take(0, std::chrono::milliseconds(20))) shared_.committer.sync();
}

void Lane::submit_oldest() {
  Transaction transaction = in_flight_.front()->take_result();
  const std::shared_ptr<Job> job = std::move(in_flight_.front());
  in_flight_.pop_front();

  const uint64_t held = transaction.bytes();
  shared_.budget.exchange(job->reserved, held);
  transaction.after_commit([this, held] {
    shared_.budget.exchange(held, 0);
    uncommitted_.exchange(held, 0);
  });

  Station& station = *input_.station;
  for (const std::string_view stream : transaction.streams()) station.connect_to(stream);
  if (job->record_count > 0) {
    station.leaving(job->record_count, job->taken_up);
    transaction.after_commit([&station] { station.left(); });
  }
  try {
    for (const Transaction::Effect& effect : transaction.take_effects()) {
      const Station::Holding holding(station, effect.output);
      effect.run();
    }
  } catch (...) {
    shared_.budget.exchange(held, 0);
    throw;
  }
  uncommitted_.exchange(0, held);
  shared_.store.submit(std::move(transaction));
  ++submitted_;
}

}  // namespace lagline
