#include "pipeline/engine/source_runner.h"

#include "formats/trail.h"
#include "pipeline/flow/subject.h"

namespace lagline {
namespace {

// What a batch grows to on its way, as a multiple of its size when emitted.
constexpr uint64_t kGrowthOfRawBytes = 5;
constexpr uint64_t kGrowthOfRecords = 2;
constexpr uint64_t kHugeBatch = 16 << 20;
// This keeps a worker busy during a commit.
constexpr uint64_t kUncommittedBytesPerWorker = 1 << 20;
constexpr Duration kLookForRoomAgain = std::chrono::milliseconds(50);

/// Since when the records that a source reads now may have been waiting for it.
Instant waiting_since(const TaskStats& source, const PathSettings& settings, Instant now) {
  const Instant known = source.emitted_until;
  const bool is_behind = source.role == Role::Input && known != Instant() &&
                         now - known > 2 * settings.check_interval() + PathSettings::kReadMargin;
  return is_behind ? known : now;
}

}  // namespace

/// A batch on its way to becoming a transaction. Whichever thread comes first does the work.
class SourceRunner::Job {
 public:
  Job(const Topology::Input& input, Batch batch, Transaction progress, Decoder decode, uint64_t memory,
      const PathSettings& settings)
      : reserved(memory),
        taken_up(input.stats->now()),
        tag(batch.tag),
        size(batch.arena().bytes_held()),
        input_(input),
        late_after_(settings.late_after),
        trail_(Trail(taken_up, waiting_since(*input.stats, settings, taken_up))
                   .from(Subject::id_of(Subject::Kind::Source, input.reporter->id()))),
        batch_(std::move(batch)),
        rejected_(tag),
        decode_(std::move(decode)),
        transaction_(std::move(progress)) {}

  void run_unless_taken() {
    if (taken_.exchange(true)) return;
    try {
      decode();
      if (!input_.is_ordered) route();
    } catch (...) {
      failure_ = std::current_exception();
    }
    done_ = true;
    done_.notify_one();
  }

  [[nodiscard]] bool done() const { return done_; }

  Transaction take_result(OrderedStage& stage) {
    run_unless_taken();
    done_.wait(false);
    if (failure_) std::rethrow_exception(failure_);
    if (input_.is_ordered) {
      transaction_.ordered_stage = &stage;
      stage.set_file(batch_.file);
      route();
    }
    return std::move(transaction_);
  }

  void cancel() {
    if (taken_.exchange(true)) done_.wait(false);
  }

  const uint64_t reserved;
  const Instant taken_up;
  const std::string tag;
  const uint64_t size;
  // Once it is done.
  size_t record_count = 0;
  uint64_t grown_size = 0;

 private:
  void decode() {
    if (decode_) std::exchange(decode_, {})(batch_, rejected_);
    record_count = batch_.records.size();
    if (record_count > 0 || !rejected_.records.empty()) start_trails();
  }

  void start_trails() {
    own_trail_ = trail_.copy_to(batch_.arena());
    for (Record& record : batch_.records) {
      if (record.trail == nullptr) record.trail = own_trail_;
    }
    for (Record& record : rejected_.records) {
      record.trail = own_trail_;
      record.time_is_estimated = true;
    }
  }

  void route() {
    Batch batch = std::move(batch_);
    Batch rejected = std::move(rejected_);
    if (batch.records.empty() && rejected.records.empty()) return;
    input_.reporter->tap_point().show(batch);
    if (input_.source->emits_results()) return input_.router->take_uncounted(batch, transaction_, *input_.reporter);
    input_.router->deliver(batch, rejected, transaction_, *input_.reporter, input_.joiner);
    grown_size = batch.arena().bytes_held() + batch.records.size() * sizeof(Record);
    measure_lateness(batch);
  }

  /// After the filters, since one of them may be what parses the event times.
  void measure_lateness(const Batch& batch) const {
    Lateness lateness;
    for (const Record& record : batch.records) {
      if (record.trail != own_trail_) continue;
      if (record.time_is_estimated) {
        ++lateness.unmeasured;
      } else {
        lateness.add(record.time, taken_up, late_after_);
      }
    }
    input_.stats->add_lateness(lateness);
  }

  const Topology::Input& input_;
  const Duration late_after_;
  const Trail trail_;
  const Trail* own_trail_ = nullptr;  // its copy in the batch
  Batch batch_;
  Batch rejected_;
  Decoder decode_;
  Transaction transaction_;
  std::exception_ptr failure_;
  std::atomic<bool> taken_ = false;
  std::atomic<bool> done_ = false;
};

SourceRunner::SourceRunner(const Topology::Input& input, Shared shared)
    : Runner(*input.source, *input.stats),
      input_(input),
      shared_(std::move(shared)),
      admission_(input, shared_.components, shared_.store, shared_.clock, shared_.stopping),
      ordered_stage_(*input.reporter, input.joiner, [this] { return stats.time_not_blocked(); }),
      uncommitted_(kUncommittedBytesPerWorker * std::max<size_t>(shared_.workers.size(), 2)) {}

void SourceRunner::start() {
  // So that the groups that were restored count as unfinished.
  stats.begin_transaction(Instant::max());
  stats.end_transaction(ordered_stage_.earliest_waiting());
  input_.source->start(*this);
}

void SourceRunner::emit(Batch batch, Transaction progress, Decoder decode) {
  note_emitted(batch, decode != nullptr);
  if (decode) wait_for_the_disk();
  const uint64_t memory = batch.arena().bytes_held() * (decode ? kGrowthOfRawBytes : kGrowthOfRecords);
  reserve_memory(memory);
  start_job(std::move(batch), std::move(progress), std::move(decode), memory);
  // The source would otherwise build its next one while this one is still held.
  if (memory > kHugeBatch) flush();
}

void SourceRunner::emit_at_once(Batch batch, Transaction progress) {
  note_emitted(batch, false);
  const uint64_t memory = batch.arena().bytes_held() * kGrowthOfRecords;
  shared_.budget.exchange(0, memory);
  start_job(std::move(batch), std::move(progress), {}, memory);
}

void SourceRunner::note_emitted(const Batch& batch, bool has_raw_bytes) {
  const Instant since = waiting_since(stats, shared_.components.path_settings, stats.now());
  // Records from a stream have trails already.
  stats.begin_transaction(TrailWriter(batch.records).earliest_waiting(since), has_raw_bytes || !batch.records.empty());
}

void SourceRunner::start_job(Batch batch, Transaction progress, Decoder decode, uint64_t memory) {
  auto job = std::make_shared<Job>(input_, std::move(batch), std::move(progress), std::move(decode), memory,
                                   shared_.components.path_settings);
  // A lone batch is done here when the source runs dry, which is quicker than waking a worker.
  if (!in_flight_.empty()) shared_.workers.offer([job] { job->run_unless_taken(); });
  in_flight_.push_back(std::move(job));
  const size_t most_in_flight = std::min(2 * shared_.workers.size(), usual_batches_ + 1);
  while (!in_flight_.empty() && (in_flight_.front()->done() || in_flight_.size() > most_in_flight)) {
    submit_oldest();
  }
}

bool SourceRunner::has_room_for(const std::string& tag, uint64_t bytes) {
  uint64_t on_the_way = 0;
  for (const std::shared_ptr<Job>& job : in_flight_) on_the_way += job->size;
  if (admission_.has_ample_room(tag, bytes + on_the_way)) return true;
  flush();
  return admission_.has_room_for(tag, bytes);
}

void SourceRunner::save(Transaction progress) { emit_at_once(Batch(""), std::move(progress)); }

void SourceRunner::flush() {
  while (!in_flight_.empty()) submit_oldest();
  shared_.store.request_commit();
}

void SourceRunner::sync() {
  flush();
  shared_.committer.sync();
}

bool SourceRunner::try_sync() {
  flush();
  return shared_.committer.try_commit();
}

Duration SourceRunner::poll() {
  is_held_ = admission_.is_held_from_last_run();
  if (is_held_) return kLookForRoomAgain;
  const Duration sleep = task.poll();
  if (!input_.is_ordered && ordered_stage_.is_empty()) return sleep;
  // What is still on its way may open a group, or continue one that seems to have timed out.
  if (sleep != Task::kPollAgain || ordered_stage_.time_to_next_timeout() == Duration::zero()) flush();
  if (ordered_stage_.time_to_next_timeout() == Duration::zero()) {
    release_groups(ordered_stage_.timed_out(
        [&](const Batch& held) { return admission_.is_refused(held.tag) || input_.source->has_more_in(held.file); }));
  }
  return std::min(sleep, ordered_stage_.time_to_next_timeout());
}

void SourceRunner::drain() {
  task.drain();
  flush();
  // One filter's result may be held by the next. What goes round in a loop stays for the next run.
  constexpr int kMaxRounds = 32;
  for (int round = 0; round < kMaxRounds && !stopping(); ++round) release_groups(ordered_stage_.keys());
}

void SourceRunner::release_groups(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    stats.begin_transaction(ordered_stage_.earliest_waiting());
    Transaction transaction;
    transaction.ordered_stage = &ordered_stage_;
    const std::string tag = ordered_stage_.release(key, transaction);
    submit(std::move(transaction), tag, 0);
  }
}

void SourceRunner::rest() {
  admission_.rest();
  stats.rest();
  flush();
}

void SourceRunner::abandon() {
  for (const std::shared_ptr<Job>& job : std::exchange(in_flight_, {})) {
    job->cancel();
    shared_.budget.exchange(job->reserved, 0);
  }
}

void SourceRunner::reserve_memory(uint64_t bytes) {
  if (shared_.budget.try_take(bytes)) return;
  // What this source holds is freed only by a commit, so waiting without one could wait forever.
  flush();
  const TaskStats::BlockedScope holding(stats, "");
  do {
    shared_.committer.sync();
  } while (!shared_.budget.try_take(bytes, std::chrono::milliseconds(50)));
}

/// Raw bytes are safe in their file or with their sender. Reading far ahead of the commits would only use up memory.
void SourceRunner::wait_for_the_disk() {
  if (uncommitted_.try_take(0)) return;
  const TaskStats::BlockedScope holding(stats, "");
  shared_.store.request_commit();
  if (!uncommitted_.try_take(0, std::chrono::milliseconds(20))) shared_.committer.sync();
}

void SourceRunner::submit_oldest() {
  Transaction transaction = in_flight_.front()->take_result(ordered_stage_);
  const std::shared_ptr<Job> job = std::move(in_flight_.front());
  in_flight_.pop_front();
  if (job->record_count > 0) {
    usual_batches_ = std::max<uint64_t>(transaction.bytes(), job->grown_size) > kHugeBatch / 2 ? 0 : usual_batches_ + 1;
    stats.leaving(job->record_count, job->taken_up);
    transaction.after_commit([this] { stats.left(); });
  }
  submit(std::move(transaction), job->tag, job->reserved);
}

/// `reserved` is what has been taken from the memory budget for it so far.
void SourceRunner::submit(Transaction transaction, const std::string& tag, uint64_t reserved) {
  const uint64_t held = transaction.bytes();
  shared_.budget.exchange(reserved, held);
  transaction.after_commit([this, held, earliest_held = ordered_stage_.earliest_waiting()] {
    stats.end_transaction(earliest_held);
    shared_.budget.exchange(held, 0);
    uncommitted_.exchange(held, 0);
  });
  for (const auto& [stream, tag_hash] : transaction.streams()) stats.connect_to(stream, tag_hash);
  try {
    admission_.admit(transaction, shared_.while_waiting);
    for (const Transaction::Effect& effect : transaction.take_effects()) {
      const TaskStats::BlockedScope holding(stats, effect.output);
      effect.run();
    }
  } catch (...) {
    shared_.budget.exchange(held, 0);
    throw;
  }
  admission_.note_entered(tag, transaction);
  uncommitted_.exchange(0, held);
  shared_.store.submit(std::move(transaction), Store::Urgency::Soon);
  ++submitted_;
}

}  // namespace lagline
