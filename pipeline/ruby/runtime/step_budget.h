#pragma once

// Limits that keep code from exhausting time, memory or the stack, whatever a record holds. Each check throws Error.

#include <cstdint>
#include <utility>

#include "formats/value.h"

namespace lagline::ruby {

/// The steps that the calling thread's evaluation has left. Making a byte or an item is one, and so is comparing two
/// items. Without an evaluation there is no limit.
class StepBudget {
 public:
  static constexpr size_t kStepsInRound = 32;  // of a block

  explicit StepBudget(int64_t steps) : outer_(std::exchange(left_, steps)) {}
  StepBudget(const StepBudget&) = delete;
  ~StepBudget() { left_ = outer_; }

  static void spend(size_t steps) {
    left_ -= static_cast<int64_t>(steps);
    if (left_ < 0) give_up();
  }
  static void check_room_for(size_t steps) {
    if (std::cmp_greater(steps, left_)) give_up();
  }

 private:
  [[noreturn]] static void give_up();

  static inline thread_local int64_t left_ = INT64_MAX;
  int64_t outer_;
};

/// The most bytes in one value, and that the rounds of one block may use up.
constexpr size_t kMaxBytes = 64 << 20;

void check_string_size(size_t bytes);
/// Members may be shared, so a few steps can make a container that is far too large or too deep to write out.
void check_container(const Value& container);

}  // namespace lagline::ruby
