// A Buffer chooses what to send and when, and deals with the outcome.

#include <algorithm>

#include "formats/units.h"
#include "pipeline/buffer/buffer.h"
#include "pipeline/os/waker.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

// The wall clock can step, so no sleep is trusted for longer.
constexpr Duration kLongestSleep = 1s;

}  // namespace

void Buffer::start(Emitter& emitter) {
  emitter_ = &emitter;
  wakers_.push_back(&emitter.waker());
}

Duration Buffer::poll() {
  running_ = true;
  Duration sleep = kLongestSleep;
  for (BufferedOutput* output : outputs()) sleep = std::min(sleep, std::max<Duration>(output->tend(), 1ms));
  return std::min(sleep, send_or_sleep());
}

Duration Buffer::send_or_sleep() {
  if (send_next() != Try::NothingToSend) return kPollAgain;
  const std::lock_guard lock(mutex_);
  if (retry_ || !index_.has_queued()) hurried_ = false;
  const Instant now = host_.clock.now();
  Instant next = index_.has_queued() ? now : index_.next_due();
  if (retry_) next = std::max(next, retry_->next);
  // Otherwise the end of another thread's send is what it waits for.
  const bool may_send = sending_ < (retry_ ? 1 : options_.flush_thread_count);
  return may_send ? std::clamp(next, now + 1us, now + kLongestSleep) - now : kLongestSleep;
}

IndexedChunk* Buffer::take_next(Instant now) {
  if (now < std::exchange(last_look_, now) - kLongestSleep) {
    // The clock was set back, and waits that were meant to be short would now be long.
    if (options_.flush_mode == BufferOptions::FlushMode::Interval) index_.queue_all();
    if (retry_) retry_->next = now;
  }
  index_.queue_due(now, *options_.queued_chunks_limit_size);
  const bool may_send = retry_ ? sending_ == 0 && now >= retry_->next : sending_ < options_.flush_thread_count;
  return may_send ? index_.take() : nullptr;
}

Buffer::Try Buffer::send_next() {
  std::unique_lock lock(mutex_);
  const Instant began = host_.clock.now();
  IndexedChunk* chunk = take_next(began);
  if (chunk == nullptr) return Try::NothingToSend;
  ++sending_;
  ++totals_.write_count;
  lock.unlock();
  Courier::Outcome outcome = courier_->carry(*chunk);
  lock.lock();
  --sending_;
  wake();

  const Duration took = std::max(host_.clock.now() - began, Duration::zero());
  totals_.flush_time += took;
  if (took > plan_.slow_send) {
    ++totals_.slow_flush_count;
    reporter_.count_event("slow_flush", 1, [&] { return "sending a chunk took " + describe_duration(took); });
  }
  if (auto* failed = std::get_if<Courier::Failed>(&outcome)) {
    note_failure(*chunk, std::move(failed->why), began);
    return Try::Failure;
  }
  auto& delivered = std::get<Courier::Delivered>(outcome);
  if (retry_ && delivered.dropped_as.empty()) reporter_.log(LogLevel::Info, "sending works again");
  retry_.reset();
  const bool is_stored = delivered.transaction.stores_anything();
  retire(*chunk, std::move(delivered.transaction), delivered.dropped_as);
  lock.unlock();
  if (is_stored) try_commit();
  return Try::Progress;
}

void Buffer::note_failure(IndexedChunk& chunk, std::string why, Instant began) {
  ++totals_.retry_count;
  ++totals_.rollback_count;
  last_error_ = std::move(why);
  index_.put_back(chunk);
  // Sends that were under way together are one failure.
  if (retry_ && began < retry_->next) return;
  const Instant now = host_.clock.now();
  if (!retry_) retry_.emplace(options_.retry, plan_.secondary != nullptr, now);
  failed_while_stopping_ = emitter_->stopping();

  if (retry_->is_exhausted(now) && chunk.given_up.empty() && !failed_while_stopping_) {
    reporter_.log(LogLevel::Error, "giving up on the queued chunks after {} retries in {}: {}", retry_->steps,
                  describe_duration(now - retry_->start), last_error_);
    index_.queue_due(now);
    index_.give_up_queue("retry_limit");
    return retry_.reset();
  }
  retry_->back_off(now, random_);
  reporter_.count_event("send_failed", 1, [&] {
    if (failed_while_stopping_) return last_error_;
    return fmt::format("{}; trying again in {}", last_error_, describe_duration(retry_->next - now));
  });
}

void Buffer::note_damage(IndexedChunk& chunk, size_t piece, const BufferLog::Reader::Contents& left) {
  const std::lock_guard lock(mutex_);
  report_damage(*log_, left.damage, chunk.pieces[piece].records - left.intact);
  index_.reduce_piece(chunk, piece, left.intact);
}

/// Takes a chunk out for good, in one commit with whatever its delivery has put in `transaction`.
void Buffer::retire(IndexedChunk& chunk, Transaction transaction, std::string_view dropped_as) {
  const auto leave = [this, &chunk, dropped_as] {
    if (dropped_as.empty()) {
      reporter_.count_out(chunk.records);
      last_left_ = host_.clock.now();
    } else {
      reporter_.count_dropped(dropped_as, chunk.records, [&] {
        return fmt::format("{} records were not delivered: {}", chunk.records, dropped_as);
      });
    }
    index_.remove(chunk);
  };
  const bool is_delivered_by_commit = transaction.stores_anything();
  if (chunk.on_disk()) {
    log_->save(index_, transaction);
    log_->forget(chunk, transaction);
    if (!is_delivered_by_commit) log_->note_sent(chunk.pieces);
  }
  if (is_delivered_by_commit) {
    ++sending_;
    transaction.after_commit([this, leave] {
      const std::lock_guard lock(mutex_);
      --sending_;
      leave();
      wake();
    });
  } else {
    leave();
  }
  store_->submit(std::move(transaction));
}

void Buffer::hurry() {
  const std::lock_guard lock(mutex_);
  hurried_ = true;
  index_.queue_all();
  if (retry_) retry_->next = Instant::min();
}

void Buffer::wake() {
  for (const Waker* waker : wakers_) waker->wake();
  changed_.notify_all();
}

void Buffer::try_commit() {
  try {
    store_->commit();
  } catch (const Error&) {
    // The committer reports it and tries again.
  }
}

}  // namespace lagline
