#include "pipeline/status/status_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "pipeline/log.h"

namespace lagline {
namespace {

constexpr timeval kPatience{.tv_sec = 5};

struct Address {
  sockaddr_un raw{.sun_family = AF_UNIX};
  socklen_t size = 0;
  uid_t owner = 0;

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&raw); }
};

/// It goes by the lock file, which belongs to the daemon's user even where the folder does not.
std::optional<Address> address_for(const std::string& root_dir) {
  struct stat lock {};
  if (::stat((root_dir + "/lock").c_str(), &lock) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_with_errno("look into", root_dir);
  }
  Address address{.owner = lock.st_uid};
  const std::string name = fmt::format("lagline/{}/{}", lock.st_dev, lock.st_ino);
  name.copy(address.raw.sun_path + 1, name.size());
  address.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  return address;
}

bool peer_is_root_or(uid_t user, const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && (peer.uid == 0 || peer.uid == user);
}

void limit_waits(const Descriptor& socket) {
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
  }
}

}  // namespace

StatusSocket::StatusSocket(const std::string& root_dir, std::function<std::string()> answer)
    : answer_(std::move(answer)), listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const std::optional<Address> address = address_for(root_dir);
  if (!address || ::bind(listener_.get(), address->get(), address->size) != 0 || ::listen(listener_.get(), 16) != 0) {
    log(LogLevel::Warn, "lagline status will not reach this daemon: {}", errno_text());
    return;
  }
  thread_ = std::thread([this] { serve(); });
}

StatusSocket::~StatusSocket() {
  closing_ = true;
  waker_.wake();
  if (thread_.joinable()) thread_.join();
}

void StatusSocket::serve() const {
  for (; !closing_; waker_.wait(Duration::max(), listener_.get())) {
    const Descriptor caller(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // With no descriptors left, the listener stays readable.
    if (!caller && errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!caller || !peer_is_root_or(::geteuid(), caller)) continue;
    limit_waits(caller);
    try {
      const std::string text = answer_();
      ::send(caller.get(), text.data(), text.size(), MSG_NOSIGNAL);
    } catch (const Error& error) {
      log(LogLevel::Warn, "cannot answer lagline status: {}", error.what());
    }
  }
}

std::optional<std::string> ask_for_status(const std::string& root_dir) {
  const std::optional<Address> address = address_for(root_dir);
  if (!address) return std::nullopt;
  const Descriptor daemon(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  limit_waits(daemon);
  if (::connect(daemon.get(), address->get(), address->size) != 0) {
    if (errno == ECONNREFUSED) return std::nullopt;
    fail_with_errno("reach the daemon of", root_dir);
  }
  if (!peer_is_root_or(address->owner, daemon)) fail("another user's process answers for {}", root_dir);

  std::string text;
  std::array<char, 16384> chunk{};
  for (ssize_t size = 0; (size = ::read(daemon.get(), chunk.data(), chunk.size())) != 0;
       text.append(chunk.data(), size)) {
    if (size < 0) fail("the daemon of {} has not answered in {} s", root_dir, kPatience.tv_sec);
  }
  if (text.empty()) fail("the daemon of {} answers only root and its own user", root_dir);
  return text;
}

}  // namespace lagline
