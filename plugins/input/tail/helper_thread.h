#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "formats/instant.h"

namespace lagline::tail {

/// A thread that does some of a source's work while the source's own thread is blocked.
class HelperThread {
 public:
  /// A source that may block must poll at least this often while it is not blocked.
  static constexpr Duration kLongestSleep = std::chrono::milliseconds(50);

  /// `work` runs with `mutex` held. Callers must hold it too, for every method except the destructor.
  HelperThread(std::mutex& mutex, std::function<void()> work)
      : mutex_(mutex), work_(std::move(work)), thread_([this](const auto& stop) { run(stop); }) {}

  /// Called by the source's thread to show that it is not blocked. Rethrows any exception from `work`.
  void note_poll(bool may_block_after_it);
  /// Called by the source's thread before it does something that may block.
  void note_may_block() { may_be_blocked_ = true; }
  [[nodiscard]] bool may_be_blocked() const { return may_be_blocked_; }

 private:
  void run(const std::stop_token& stop);

  std::mutex& mutex_;
  std::function<void()> work_;
  uint64_t polls_ = 0;
  bool may_be_blocked_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace lagline::tail
