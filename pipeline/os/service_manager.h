#pragma once

#include <cstdlib>

namespace lagline {

/// Tells systemd how the daemon is doing, by the protocol of sd_notify(3). Without $NOTIFY_SOCKET nobody is listening,
/// and it does nothing. One thread at a time may call it.
class ServiceManager {
 public:
  enum class State { Starting, Ready, Reloading, Stopping };

  /// Sends only changes. A failure is logged, since the daemon can work without being watched.
  void report(State state);

 private:
  const char* socket_name_ = std::getenv("NOTIFY_SOCKET");
  State reported_ = State::Starting;
};

}  // namespace lagline
