#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "formats/time/instant.h"

namespace lagline {

/// The memory that records may take between being read and being committed. Any thread may use it.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t limit) : limit_(limit) {}

  /// Takes `bytes` if they become free within `patience`. A batch larger than the whole budget gets it all to itself.
  bool try_take(uint64_t bytes, Duration patience = {}) {
    std::unique_lock lock(mutex_);
    const auto fits = [&] { return used_ == 0 || used_ + bytes <= limit_; };
    if (!fits() && (patience == Duration::zero() || !freed_.wait_for(lock, patience, fits))) return false;
    used_ += bytes;
    return true;
  }

  /// Changes an amount that was taken, without waiting.
  void exchange(uint64_t taken, uint64_t now_needed) {
    const std::lock_guard lock(mutex_);
    used_ = used_ - taken + now_needed;
    freed_.notify_all();
  }

  [[nodiscard]] uint64_t used() const {
    const std::lock_guard lock(mutex_);
    return used_;
  }

 private:
  const uint64_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable freed_;
  uint64_t used_ = 0;
};

}  // namespace lagline
