#pragma once

#include <map>
#include <mutex>

#include "plugins/output/s3/key_format.h"

namespace lagline::s3 {

/// Finds an index that is free in a pattern, and gives no two threads the same. Any thread may use it.
class IndexFinder {
 public:
  /// Asks `is_taken` a logarithmic number of times. It starts `skip` past the last index known to be taken.
  uint64_t take(const KeyFormat::Pattern& pattern, uint64_t skip, const std::function<bool(uint64_t)>& is_taken);

 private:
  std::mutex mutex_;
  std::map<KeyFormat::Pattern, uint64_t> next_;
};

}  // namespace lagline::s3
