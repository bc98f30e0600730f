#pragma once

#include "formats/error.h"
#include "formats/units.h"

namespace lagline::sql {

/// Counts the memory that an ad hoc query holds.
class QueryMemory {
 public:
  explicit QueryMemory(uint64_t limit) : limit_(limit) {}

  /// Throws Error past the limit. `remedy` says how to need less.
  void hold(size_t bytes, std::string_view what, std::string_view remedy) {
    held_ += bytes;
    if (held_ > limit_)
      fail("{} needs more than --state-limit {}; {}, or raise the limit", what, describe_size(limit_), remedy);
  }
  void release(size_t bytes) { held_ -= bytes; }

 private:
  const uint64_t limit_;
  uint64_t held_ = 0;
};

}  // namespace lagline::sql
