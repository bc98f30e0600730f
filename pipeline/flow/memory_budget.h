#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "formats/instant.h"

namespace lagline {

/// The memory that records may take between being read and being committed. Any thread may use it.
///
/// Messages that are still arriving count too, for up to half of it. The other half always stays for batches, since it
/// is only by becoming batches that those messages free their memory.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t limit) : limit_(limit) {}

  /// Takes `bytes` if they become free within `patience`. A batch larger than the whole budget gets it all to itself.
  bool try_take(uint64_t bytes, Duration patience = {}) {
    std::unique_lock lock(mutex_);
    const auto fits = [&] { return used_ == 0 || used_ + bytes + std::min(arriving_, limit_ / 2) <= limit_; };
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

  /// The same for messages that are still arriving.
  void exchange_arriving(uint64_t taken, uint64_t now_needed) {
    const std::lock_guard lock(mutex_);
    arriving_ = arriving_ - taken + now_needed;
    if (now_needed < taken) freed_.notify_all();
  }

  [[nodiscard]] bool has_room_for_arrivals() const {
    const std::lock_guard lock(mutex_);
    return arriving_ < limit_ / 2;
  }

  /// By batches.
  [[nodiscard]] uint64_t used() const {
    const std::lock_guard lock(mutex_);
    return used_;
  }

 private:
  const uint64_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable freed_;
  uint64_t used_ = 0;
  uint64_t arriving_ = 0;
};

}  // namespace lagline
