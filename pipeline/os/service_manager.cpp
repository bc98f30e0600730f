#include "pipeline/os/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>

#include "pipeline/log.h"
#include "pipeline/os/descriptor.h"

namespace lagline {
namespace {

std::string notification_of(ServiceManager::State state) {
  if (state == ServiceManager::State::Ready) return "READY=1";
  if (state == ServiceManager::State::Stopping) return "STOPPING=1";
  // With Type=notify-reload, systemd uses this time to match the reload to its request.
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now / std::chrono::microseconds(1));
}

/// A name that starts with @ is abstract. Sets errno on failure.
bool send_to_local_socket(std::string_view name, std::string_view message) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() > sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return false;
  }
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';

  const Descriptor sender(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // At boot the queue may be full for a moment, but a manager that hangs must not hang the daemon.
  constexpr timeval kLongestWait{.tv_sec = 5};
  return sender && ::setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &kLongestWait, sizeof kLongestWait) == 0 &&
         ::sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address),
                  static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size())) >= 0;
}

}  // namespace

void ServiceManager::report(State state) {
  // A reload before the first start has ended only makes that start longer.
  if (state == reported_ || (state == State::Reloading && reported_ == State::Starting)) return;
  reported_ = state;
  if (socket_name_ == nullptr || *socket_name_ == '\0') return;
  if (!send_to_local_socket(socket_name_, notification_of(state))) {
    log(LogLevel::Warn, "cannot notify the service manager at {}: {}", socket_name_, errno_text());
  }
}

}  // namespace lagline
