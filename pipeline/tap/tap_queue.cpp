#include "pipeline/tap/tap_queue.h"

#include <fmt/core.h>

#include "pipeline/batch.h"
#include "pipeline/record_line.h"

namespace lagline {
namespace {

constexpr size_t kTapQueueBytes = 4 << 20;

}  // namespace

void TapQueue::take(const Batch& batch) {
  const size_t count = batch.records.size();
  if (count == 0) return;
  std::unique_lock lock(mutex_);
  const size_t room = room_or_skip(count);
  lock.unlock();
  if (room == 0) return;

  std::string lines;
  size_t written = 0;
  while (written < count && lines.size() < room) append_record_line(lines, batch.tag, batch.records[written++]);

  lock.lock();
  // Another thread may have filled it meanwhile.
  if (room_or_skip(count) == 0) return;
  note_skipped();
  bytes_ += lines.size();
  lines_.push_back(std::move(lines));
  skipped_ = count - written;
}

std::vector<std::string> TapQueue::take_lines() {
  const std::lock_guard lock(mutex_);
  note_skipped();
  return std::exchange(lines_, {});
}

void TapQueue::release(const std::vector<std::string>& sent) {
  const std::lock_guard lock(mutex_);
  for (const std::string& lines : sent) bytes_ -= lines.size();
}

// These need the lock.

size_t TapQueue::room_or_skip(size_t records) {
  if (bytes_ < kTapQueueBytes) return kTapQueueBytes - bytes_;
  skipped_ += records;
  return 0;
}

void TapQueue::note_skipped() {
  if (skipped_ > 0) bytes_ += lines_.emplace_back(fmt::format("{}{}\n", kSkipped, std::exchange(skipped_, 0))).size();
}

}  // namespace lagline
