#include "pipeline/buffer/buffer_flusher.h"

#include <algorithm>
#include <array>
#include <thread>

#include "formats/units.h"
#include "pipeline/buffer/set_aside_file.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/os/waker.h"
#include "pipeline/storage/store.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr Metric kRetries{"lagline_buffer_retries_total", "Sends of a chunk that failed."};
constexpr Metric kRetrying{"lagline_buffer_retrying", "1 while the last send has failed, else 0."};

// The wall clock can step, so no sleep is trusted for longer.
constexpr Duration kLongestSleep = 1s;
// What a stop gives to the sends that are under way, and then again to the last ones.
constexpr Duration kGrace = 3s;
// --once cannot wait for hours, as retries would.
constexpr std::array<Duration, 2> kWaitsWhileDraining{100ms, 500ms};

}  // namespace

class BufferFlusher::ExtraThread final : public Service {
 public:
  explicit ExtraThread(BufferFlusher& flusher) : flusher_(flusher) {}

  void start(TaskContext& context) override { flusher_.wakers_.push_back(&context.waker()); }
  Duration poll() override { return flusher_.send_or_sleep(); }

 private:
  BufferFlusher& flusher_;
};

BufferFlusher::BufferFlusher(BufferQueue& queue, const Settings& settings, const Setup& setup)
    : queue_(queue),
      settings_(settings),
      options_(settings.options),
      host_(setup.host()),
      reporter_(setup.reporter()),
      deliveries_(setup.components().deliveries_of(reporter_, host_.clock)) {
  setup.components().buffers[&reporter_] = this;
  setup.add_service(*this);
  for (int64_t i = 1; i < options_.flush_thread_count; ++i) {
    setup.add_service(*extra_threads_.emplace_back(std::make_unique<ExtraThread>(*this)));
  }
  setup.metrics().add([this](MetricWriter& out) { collect(out); });
}

BufferFlusher::~BufferFlusher() = default;

void BufferFlusher::wake() const {
  for (const Waker* waker : wakers_) waker->wake();
}

void BufferFlusher::start(TaskContext& context) {
  context_ = &context;
  wakers_.push_back(&context.waker());
  Store& store = queue_.store();
  attempt([&] { remove_unfinished_set_aside_files(queue_.set_aside_folder(), host_.disk); });
  sender_.emplace(ChunkSender::Route{
      settings_.output, settings_.secondary, options_.disable_chunk_backup ? "" : queue_.set_aside_folder(),
      queue_.log(), host_.disk, store.budget(), reporter_, deliveries_, [this] { return context_->stopping(); },
      [this] { return time_left() <= Duration::zero(); }, std::bind_front(&BufferQueue::note_damage, &queue_),
      std::bind_front(&BufferQueue::save_note, &queue_)});
}

Duration BufferFlusher::poll() {
  queue_.set_flushing(true);
  return send_or_sleep();
}

Duration BufferFlusher::send_or_sleep() {
  if (send_next() != Attempt::NothingToSend) return kPollAgain;
  const std::lock_guard lock(mutex_);
  const Instant due = queue_.next_due();
  if (retry_ || due != Instant::min()) is_flush_forced_ = false;
  // Then the end of another thread's send is what it waits for.
  if (sending_ >= (retry_ ? 1 : options_.flush_thread_count)) return kLongestSleep;
  const auto time_until = [](Instant time, Instant now) {
    return std::clamp(time, now + 1us, now + kLongestSleep) - now;
  };
  const Duration sleep = time_until(due, host_.clock.now());
  return retry_ ? std::max(sleep, time_until(retry_->next, steady_now())) : sleep;
}

BufferFlusher::Attempt BufferFlusher::send_next() {
  std::unique_lock lock(mutex_);
  const Instant began = steady_now();
  queue_.queue_due();
  const bool may_send = retry_ ? sending_ == 0 && began >= retry_->next : sending_ < options_.flush_thread_count;
  IndexedChunk* chunk = may_send ? queue_.take() : nullptr;
  if (chunk == nullptr) return Attempt::NothingToSend;
  chunk->follows_a_delivery = history_.is_destination_working(*chunk, destination_of(*chunk), began);
  ++sending_;
  ++totals_.write_count;
  lock.unlock();
  ChunkSender::Outcome outcome = sender_->try_send(*chunk);
  lock.lock();
  --sending_;
  wake();

  const Duration took = steady_now() - began;
  totals_.flush_time += took;
  if (took > settings_.slow_send) {
    ++totals_.slow_flush_count;
    reporter_.count_event("slow_flush", 1, [&] { return "sending a chunk took " + describe_duration(took); });
  }
  if (auto* failed = std::get_if<ChunkSender::Failed>(&outcome)) {
    note_failure(*chunk, std::move(*failed), began);
    return Attempt::Failure;
  }
  auto& delivered = std::get<ChunkSender::Delivered>(outcome);
  last_send_ = took;
  const bool needs_commit = delivered.transaction.stores_anything();
  note_delivery(*chunk, std::move(delivered));
  lock.unlock();
  // The committer reports a failure, and tries again.
  if (needs_commit) attempt([&] { queue_.store().commit(); });
  return Attempt::Progress;
}

void BufferFlusher::note_delivery(IndexedChunk& chunk, ChunkSender::Delivered delivered) {
  if (delivered.dropped < chunk.records) {
    history_.note_delivery(destination_of(chunk), steady_now());
    deliveries_.note_delivery(delivered.sample);
  }
  if (retry_ && delivered.dropped == 0) reporter_.log(LogLevel::Info, "sending works again");
  end_retries();
  if (delivered.transaction.stores_anything()) ++sending_;
  queue_.remove(chunk, std::move(delivered), [this] {
    const std::lock_guard lock(mutex_);
    --sending_;
    wake();
  });
  if (queue_.is_empty()) history_.forget_postponed();
}

void BufferFlusher::note_failure(IndexedChunk& chunk, ChunkSender::Failed failure, Instant began) {
  ++totals_.retry_count;
  ++totals_.rollback_count;
  last_error_ = std::move(failure.why);
  was_refused_ = failure.is_refused;
  if (failure.is_postponed) history_.note_postponed(chunk, destination_of(chunk));
  const bool was_given_up = !chunk.given_up.empty();
  if (!failure.is_postponed) queue_.put_back(chunk);
  has_other_to_try_ = failure.is_postponed && queue_.postpone(chunk);
  const Instant now = steady_now();
  // Sends that were under way together are one failure.
  if (retry_ && began < retry_->next) return retry_->wait_at_least(now, failure.least_wait);
  if (!retry_) retry_.emplace(options_.retry, settings_.secondary != nullptr, now);
  // The next chunk may well be accepted, so it need not wait.
  if (has_other_to_try_) return;
  failed_while_stopping_ = context_->stopping();

  if (retry_->is_exhausted(now) && !was_given_up && !failed_while_stopping_) {
    reporter_.log(LogLevel::Error, "giving up on the queued chunks after {} retries in {}: {}", retry_->steps,
                  describe_duration(now - retry_->start), last_error_);
    queue_.give_up_queued("retry_limit");
    return end_retries();
  }
  retry_->back_off(now, random_);
  retry_->wait_at_least(now, failure.least_wait);
  if (queue_.store().must_finish() && retry_->steps > std::ssize(kWaitsWhileDraining)) {
    queue_.set_unsendable(last_error_);
  }
  reporter_.count_event("send_failed", 1, [&] {
    if (failed_while_stopping_) return last_error_;
    return fmt::format("{}; trying again in {}", last_error_, describe_duration(retry_->next - now));
  });
}

void BufferFlusher::end_retries() {
  retry_.reset();
  queue_.set_unsendable(std::nullopt);
}

void BufferFlusher::force_flush() {
  const std::lock_guard lock(mutex_);
  is_flush_forced_ = true;
  queue_.queue_all();
  if (retry_) retry_->next = Instant::min();
}

/// How long sends to a peer may still take. At a stop, the first call starts the count.
Duration BufferFlusher::time_left() {
  if (!context_->stopping()) return Duration::max();
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  if (!deadline_) deadline_ = now + kGrace;
  return *deadline_ - now;
}

/// Tries everything now. False at the first failure that leaves a chunk to be tried again, if a stop begins, or when
/// the time of a stop is up.
bool BufferFlusher::send_all() {
  context_->sync();
  force_flush();
  Duration last_send{};
  for (const bool was_stopping = context_->stopping(); context_->stopping() == was_stopping;) {
    // A send that is cut short may arrive twice, so none begins that is unlikely to end in time.
    if (!settings_.is_local && time_left() <= last_send) return false;
    const auto began = std::chrono::steady_clock::now();
    const Attempt result = send_next();
    last_send = std::chrono::steady_clock::now() - began;
    if (result == Attempt::NothingToSend) context_->sync();
    const std::optional<Backlog> left = backlog(host_.clock.now());
    if (!left || (left->failing && !(result == Attempt::Failure && has_other_to_try_))) return !left;
    queue_.queue_all();
  }
  return false;
}

void BufferFlusher::drain() {
  queue_.set_flushing(true);
  uint64_t left = UINT64_MAX;
  for (size_t failures = 0; !send_all() && !context_->stopping(); ++failures) {
    const Backlog waiting = backlog(host_.clock.now()).value_or(Backlog());
    if (std::exchange(left, waiting.records) > waiting.records) failures = 0;
    if (failures == kWaitsWhileDraining.size()) {
      // A task that has failed is not told to stop.
      queue_.move_to_disk();
      fail("{} cannot deliver {} records, which stay in its buffer: {}", reporter_.id(), waiting.records, waiting.why);
    }
    std::this_thread::sleep_for(kWaitsWhileDraining[failures]);
  }
}

void BufferFlusher::prepare_to_stop() {
  if (!settings_.is_local) send_last();
}

void BufferFlusher::send_last() {
  if (std::exchange(has_sent_last_, true)) return;
  queue_.set_flushing(false);
  {
    // Another output's peer may have used up the time so far.
    const std::lock_guard lock(mutex_);
    deadline_.reset();
  }
  // If the disk has failed and anything is left to commit, the engine reports that next.
  attempt([&] {
    if ((*options_.flush_at_shutdown || is_flush_forced_) && !failed_while_stopping_) send_all();
    // What was sent last should not take up the disk until the next run.
    context_->sync();
    queue_.store().expire();
  });
}

void BufferFlusher::stop() {
  send_last();
  for (BufferedOutput* output : outputs()) output->close();
  queue_.move_to_disk();
  if (const uint64_t records = queue_.figures().records; records > 0) {
    reporter_.log(LogLevel::Info, "{} records stay on disk for the next run", records);
  }
}

std::string BufferFlusher::destination_of(const IndexedChunk& chunk) const {
  // No later chunk has the same time slot, so a delivery for any slot counts.
  ChunkKey key = *chunk.values;
  if (key.slot) key.slot = 0;
  return settings_.output.destination_of(key);
}

std::vector<BufferedOutput*> BufferFlusher::outputs() const {
  BufferedOutput* secondary = settings_.secondary != nullptr ? settings_.secondary->output().as_buffered() : nullptr;
  return secondary != nullptr ? std::vector{&settings_.output, secondary} : std::vector{&settings_.output};
}

std::optional<Backlog> BufferFlusher::backlog(Instant /*now*/) const {
  const std::lock_guard lock(mutex_);
  std::optional<Backlog> waiting = queue_.backlog();
  if (waiting && retry_) {
    waiting->why = last_error_;
    waiting->failing = true;
  }
  return waiting;
}

BufferFigures BufferFlusher::figures() const {
  const std::lock_guard lock(mutex_);
  BufferFigures figures = queue_.figures();
  figures.sends = totals_;
  if (!retry_) return figures;
  const Duration to_wall_clock = host_.clock.now() - steady_now();
  figures.retry = {retry_->start + to_wall_clock, retry_->steps, std::max(retry_->next, retry_->start) + to_wall_clock};
  return figures;
}

SendState BufferFlusher::send_state() const {
  const std::lock_guard lock(mutex_);
  SendState state{.earliest_due = queue_.earliest_due(), .is_refused = was_refused_, .last_send = last_send_};
  if (retry_ && !queue_.is_empty()) state.failing_since = host_.clock.now() - (steady_now() - retry_->start);
  return state;
}

void BufferFlusher::collect(MetricWriter& out) const {
  const Labels labels = reporter_.labels();
  const std::lock_guard lock(mutex_);
  out.counter(kRetries, labels, totals_.retry_count);
  out.gauge(kRetrying, labels, retry_ ? 1 : 0);
}

}  // namespace lagline
