#include "pipeline/engine/lane.h"

namespace lagline {
namespace {

// What a batch grows to on its way, as a multiple of its size when emitted.
constexpr uint64_t kGrowthOfRawBytes = 5;
constexpr uint64_t kGrowthOfRecords = 2;

}  // namespace

/// A batch on its way to becoming a transaction. Whichever thread comes first does the work.
class Lane::Job {
 public:
  Job(const Topology::Input& input, Batch batch, Transaction progress, Decoder decode, uint64_t memory)
      : reserved(memory),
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

 private:
  void deliver() {
    Batch batch = std::move(batch_);
    Batch rejected(batch.tag);
    if (decode_) std::exchange(decode_, {})(batch, rejected);
    // A source that reads a stream counts its own intake, since its rows are not the records that it read.
    if (input_.reads == nullptr) input_.reporter->count_in(batch.records.size() + rejected.records.size());
    input_.reporter->count_out(batch.records.size());
    if (batch.records.empty() && rejected.records.empty()) return;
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

void Lane::emit(Batch batch, Transaction progress, Decoder decode) {
  const uint64_t memory = batch.arena().bytes_held() * (decode ? kGrowthOfRawBytes : kGrowthOfRecords);
  reserve_memory(memory);
  auto job = std::make_shared<Job>(input_, std::move(batch), std::move(progress), std::move(decode), memory);
  // A lone batch is done here when the source runs dry, which is quicker than waking a worker.
  if (!in_flight_.empty()) shared_.workers.offer([job] { job->run_unless_taken(); });
  in_flight_.push_back(std::move(job));
  while (!in_flight_.empty() && (in_flight_.front()->done() || in_flight_.size() > 2 * shared_.workers.size())) {
    submit_oldest();
  }
}

void Lane::save(Transaction progress) { emit(Batch(""), std::move(progress), {}); }

void Lane::flush() {
  while (!in_flight_.empty()) submit_oldest();
}

void Lane::sync() {
  flush();
  shared_.committer.sync();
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
  do {
    sync();
  } while (!shared_.budget.try_take(bytes, std::chrono::milliseconds(50)));
}

void Lane::submit_oldest() {
  Transaction transaction = in_flight_.front()->take_result();
  const uint64_t held = transaction.bytes();
  transaction.after_commit([&budget = shared_.budget, held] { budget.exchange(held, 0); });
  shared_.budget.exchange(in_flight_.front()->reserved, held);
  in_flight_.pop_front();
  try {
    shared_.store.submit(std::move(transaction));
  } catch (...) {
    shared_.budget.exchange(held, 0);
    throw;
  }
}

}  // namespace lagline
