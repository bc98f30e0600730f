#include "pipeline/storage/reader_offsets.h"

#include <algorithm>

namespace lagline {

ReaderOffset ReaderOffsets::add(uint64_t offset) {
  ReaderOffset mark = std::make_shared<std::atomic<uint64_t>>(offset);
  const std::lock_guard lock(mutex_);
  std::erase_if(marks_, [](const ReaderOffset::weak_type& each) { return each.expired(); });
  marks_.push_back(mark);
  return mark;
}

std::optional<uint64_t> ReaderOffsets::minimum() const {
  std::optional<uint64_t> minimum;
  const std::lock_guard lock(mutex_);
  for (const ReaderOffset::weak_type& each : marks_) {
    if (const ReaderOffset mark = each.lock()) minimum = std::min<uint64_t>(minimum.value_or(UINT64_MAX), *mark);
  }
  return minimum;
}

}  // namespace lagline
