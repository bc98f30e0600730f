#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <thread>

#include "pipeline/os/waker.h"

namespace lagline {

/// What can be asked of a running daemon, by a signal or by fluentd's RPC paths.
struct DaemonControl {
  std::function<void()> stop;
  std::function<void()> flush;
  /// False if the new config is refused.
  std::function<bool()> reload;
};

/// Keeps the signals that the daemon answers for it to take. Call it before starting any thread.
void hold_signals();

/// Answers signals on a thread of its own, and stops the daemon when its time is up. A second TERM or INT ends the
/// process at once, which is as safe as a crash.
class SignalWatcher {
 public:
  SignalWatcher(const DaemonControl& controls, std::optional<Duration> time_limit, bool stops_on_hangup = false)
      : stops_on_hangup_(stops_on_hangup), thread_([this, &controls, time_limit] { watch(controls, time_limit); }) {}
  ~SignalWatcher();

 private:
  void watch(const DaemonControl& controls, std::optional<Duration> time_limit) const;

  const bool stops_on_hangup_;
  Waker waker_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

/// For a command that ends in good order on Ctrl-C, TERM or HUP. Make it before starting any thread.
class Interruption {
 public:
  Interruption();

  [[nodiscard]] bool has_come() const { return has_come_; }

 private:
  std::atomic<bool> has_come_ = false;
  DaemonControl controls_;
  std::optional<SignalWatcher> watcher_;
};

}  // namespace lagline
