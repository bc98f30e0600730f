#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

namespace lagline {

class Transaction;

/// A place that makes sources wait while it is full: a buffer, a log under disk_limit, or standard output. Any thread
/// may use it.
class BoundedQueue {
 public:
  static constexpr int64_t kUnlimited = INT64_MAX / 2;

  virtual ~BoundedQueue() = default;

  /// The id of the plugin that a wait is blamed on.
  [[nodiscard]] virtual const std::string& owner() const = 0;
  /// The bytes that still fit. It is negative once the queue is over its limit.
  [[nodiscard]] virtual int64_t room() const = 0;
  [[nodiscard]] virtual bool is_empty() const = 0;
  /// An empty queue takes a batch of any size, since waiting would not help.
  [[nodiscard]] bool takes(uint64_t bytes) const { return room() >= static_cast<int64_t>(bytes) || is_empty(); }

  /// Starts whatever may free `bytes`, without waiting for a peer. Throws Error if --once would wait for ever.
  virtual void make_room(uint64_t bytes) = 0;
  /// Waits a short while, after make_room().
  virtual void wait_for_room() { std::this_thread::sleep_for(kPollInterval); }
  /// Says that `transaction` is about to be submitted with `bytes` for this queue.
  virtual void reserve(uint64_t /*bytes*/, Transaction& /*transaction*/) {}

 protected:
  static constexpr std::chrono::milliseconds kPollInterval{20};
};

}  // namespace lagline
