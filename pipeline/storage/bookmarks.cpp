#include "pipeline/storage/bookmarks.h"

#include <algorithm>

namespace lagline {

Bookmark Bookmarks::add(uint64_t offset) {
  Bookmark mark = std::make_shared<std::atomic<uint64_t>>(offset);
  const std::lock_guard lock(mutex_);
  std::erase_if(marks_, [](const Bookmark::weak_type& each) { return each.expired(); });
  marks_.push_back(mark);
  return mark;
}

uint64_t Bookmarks::passed_by_all() const {
  uint64_t least = UINT64_MAX;
  const std::lock_guard lock(mutex_);
  for (const Bookmark::weak_type& each : marks_) {
    if (const Bookmark mark = each.lock()) least = std::min<uint64_t>(least, *mark);
  }
  return least == UINT64_MAX || has_unmarked_reader_ ? 0 : least;
}

}  // namespace lagline
