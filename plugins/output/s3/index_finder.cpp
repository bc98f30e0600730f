#include "plugins/output/s3/index_finder.h"

namespace lagline::s3 {
namespace {

/// `from` if that is free, and otherwise a free index that follows a taken one.
uint64_t find_free(uint64_t from, const std::function<bool(uint64_t)>& is_taken) {
  constexpr uint64_t kLongestStep = uint64_t{1} << 32;
  uint64_t low = from;  // the one before it is taken
  uint64_t high = from;
  for (uint64_t step = 1; is_taken(high); step *= 2) {
    if (step == kLongestStep) fail("S3 says that every key is taken");
    low = high + 1;
    high += step;
  }
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (is_taken(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return high;
}

}  // namespace

uint64_t IndexFinder::take(const KeyFormat::Pattern& pattern, uint64_t skip,
                           const std::function<bool(uint64_t)>& is_taken) {
  // To forget a pattern costs only some questions.
  constexpr size_t kMostPatterns = 4096;
  // So a search that fails halfway does not start over.
  const auto ask_and_remember = [&](uint64_t index) {
    if (!is_taken(index)) return false;
    const std::lock_guard lock(mutex_);
    next_[pattern] = std::max(next_[pattern], index + 1);
    return true;
  };
  std::unique_lock lock(mutex_);
  if (next_.size() > kMostPatterns) next_.clear();
  while (true) {
    const uint64_t from = next_[pattern] + skip;
    lock.unlock();
    const uint64_t found = find_free(from, ask_and_remember);
    lock.lock();
    if (uint64_t& next = next_[pattern]; next <= found) {
      next = found + 1;
      return found;
    }
  }
}

}  // namespace lagline::s3
