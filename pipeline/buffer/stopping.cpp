// A Buffer at the end of a run: it sends what it can in time, and keeps the rest on disk.

#include <thread>

#include "pipeline/buffer/buffer.h"

namespace lagline {
namespace {

// What a stop gives to the sends that are under way, and then again to the last ones.
constexpr Duration kGrace = std::chrono::seconds(3);

}  // namespace

/// How long sends to a peer may still take. At a stop, the first call starts the count.
Duration Buffer::time_left() {
  if (!emitter_->stopping()) return Duration::max();
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  if (!deadline_) deadline_ = now + kGrace;
  return *deadline_ - now;
}

/// Tries everything now. False at the first failure that leaves a chunk to be tried again, if a stop begins, or when
/// the time of a stop is up.
bool Buffer::send_all() {
  emitter_->sync();
  hurry();
  Duration last_send{};
  for (const bool was_stopping = emitter_->stopping(); emitter_->stopping() == was_stopping;) {
    // A send that is cut short may arrive twice, so none begins that is unlikely to end in time.
    if (!is_local() && time_left() <= last_send) return false;
    const auto began = std::chrono::steady_clock::now();
    const Try result = send_next();
    last_send = std::chrono::steady_clock::now() - began;
    if (result == Try::NothingToSend) emitter_->sync();
    const std::lock_guard lock(mutex_);
    if (index_.chunks().empty()) return true;
    if (retry_) return false;
    index_.queue_all();
  }
  return false;
}

void Buffer::drain() {
  running_ = true;
  uint64_t left = UINT64_MAX;
  for (size_t failures = 0; !send_all() && !emitter_->stopping(); ++failures) {
    const Backlog waiting = *backlog(host_.clock.now());
    if (std::exchange(left, waiting.records) > waiting.records) failures = 0;
    if (failures == kWaitsWhileDraining.size()) {
      // A source that has failed is not told to stop.
      keep_memory_chunks();
      fail("{} cannot deliver {} records, which stay in its buffer: {}", reporter_.id(), waiting.records, waiting.why);
    }
    std::this_thread::sleep_for(kWaitsWhileDraining[failures]);
    for (BufferedOutput* output : outputs()) output->tend();
  }
}

void Buffer::send_last() {
  if (std::exchange(has_sent_last_, true)) return;
  running_ = false;
  {
    // Another output's peer may have used up the time so far.
    const std::lock_guard lock(mutex_);
    deadline_.reset();
  }
  try {
    if ((*options_.flush_at_shutdown || hurried_) && !failed_while_stopping_) send_all();
    // What was sent last should not take up the disk until the next run.
    emitter_->sync();
    store_->expire();
  } catch (const Error&) {
    // The disk has failed. If anything is left to commit, the engine reports that next.
  }
}

void Buffer::stop() {
  send_last();
  for (BufferedOutput* output : outputs()) output->close();
  keep_memory_chunks();
  if (const uint64_t records = figures().records; records > 0) {
    reporter_.log(LogLevel::Info, "{} records stay on disk for the next run", records);
  }
}

/// Writes what is in memory to disk, for the next run or the next config.
void Buffer::keep_memory_chunks() {
  in_memory_ = false;
  running_ = false;
  std::vector<Piece> kept;
  {
    const std::lock_guard lock(mutex_);
    index_.queue_all();
    std::vector<IndexedChunk*> on_disk;
    while (IndexedChunk* chunk = index_.take()) {
      if (chunk->on_disk()) {
        on_disk.push_back(chunk);
        continue;
      }
      kept.insert(kept.end(), chunk->pieces.begin(), chunk->pieces.end());
      index_.remove(*chunk);
    }
    for (IndexedChunk* chunk : on_disk) index_.put_back(*chunk);
  }
  if (kept.empty()) return;

  Transaction transaction;
  uint64_t records = 0;
  for (Piece& piece : kept) {
    records += piece.records;
    add_again(std::exchange(piece.in_memory, nullptr)->payload(), transaction);
  }
  store_->submit(std::move(transaction));
  try {
    store_->commit();
    reporter_.log(LogLevel::Warn, "{} unsent records of the memory buffer are kept on disk for the next run", records);
  } catch (const Error& error) {
    reporter_.count_dropped("lost_at_shutdown", records, [&] {
      return fmt::format("{} unsent records of the memory buffer are lost: {}", records, error.what());
    });
  }
}

}  // namespace lagline
