#include "pipeline/status/status_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "pipeline/log.h"
#include "pipeline/storage/disk.h"

namespace lagline {
namespace {

constexpr timeval kTimeout{.tv_sec = 5};
constexpr size_t kLongestRequest = 4096;

struct Address {
  sockaddr_un raw{.sun_family = AF_UNIX};
  socklen_t size = 0;
  uid_t owner = 0;
  Descriptor lock_file;

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&raw); }
};

/// It goes by the lock file, which belongs to the daemon's user even where the folder does not.
std::optional<Address> address_for(const std::string& root_dir) {
  Descriptor file(::open((root_dir + "/lock").c_str(), O_PATH | O_CLOEXEC));
  struct stat lock {};
  if (!file || ::fstat(file.get(), &lock) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_with_errno("look into", root_dir);
  }
  Address address{.owner = lock.st_uid, .lock_file = std::move(file)};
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
    ::setsockopt(socket.get(), SOL_SOCKET, option, &kTimeout, sizeof kTimeout);
  }
}

/// Nothing if the peer fails to end it in time, or sends more than `limit`.
std::optional<std::string> read_to_end(const Descriptor& socket, size_t limit) {
  std::string text;
  std::array<char, 16384> chunk{};
  for (ssize_t size = 0; (size = ::read(socket.get(), chunk.data(), chunk.size())) != 0;
       text.append(chunk.data(), size)) {
    if (size < 0 || text.size() > limit) return std::nullopt;
  }
  return text;
}

}  // namespace

StatusSocket::StatusSocket(std::string root_dir, Answer answer)
    : root_dir_(std::move(root_dir)), answer_(std::move(answer)) {
  listen();
  thread_ = std::thread([this] { serve(); });
}

/// Again whenever the lock file is another, as it is after root_dir was deleted.
void StatusSocket::listen() {
  std::optional<Address> address = address_for(root_dir_);
  if (!address || std::exchange(name_, address->raw.sun_path + 1) == address->raw.sun_path + 1) return;
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::bind(socket.get(), address->get(), address->size) == 0 && ::listen(socket.get(), 16) == 0) {
    listener_ = std::move(socket);
    lock_file_ = std::move(address->lock_file);
  } else {
    log(LogLevel::Warn, "lagline status will not reach this daemon: {}", errno_text());
  }
}

StatusSocket::~StatusSocket() {
  closing_ = true;
  waker_.wake();
  if (thread_.joinable()) thread_.join();
}

void StatusSocket::serve() {
  for (; !closing_; waker_.wait(std::chrono::seconds(1), listener_.get())) {
    attempt([this] { listen(); });
    if (!listener_) continue;
    const Descriptor caller(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // With no descriptors left, the listener stays readable.
    if (!caller && errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!caller || !peer_is_root_or(::geteuid(), caller)) continue;
    limit_waits(caller);
    const std::optional<std::string> request = read_to_end(caller, kLongestRequest);
    if (!request) continue;
    try {
      const std::string text = answer_(*request);
      ::send(caller.get(), text.data(), text.size(), MSG_NOSIGNAL);
    } catch (const Error& error) {
      log(LogLevel::Warn, "cannot answer lagline status: {}", error.what());
    }
  }
}

std::optional<std::string> ask_daemon(const std::string& root_dir, std::string_view request) {
  const std::optional<Address> address = address_for(root_dir);
  if (!address) return std::nullopt;
  const Descriptor daemon(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  limit_waits(daemon);
  if (::connect(daemon.get(), address->get(), address->size) != 0) {
    if (errno == ECONNREFUSED) return std::nullopt;
    fail_with_errno("reach the daemon of", root_dir);
  }
  if (!peer_is_root_or(address->owner, daemon)) fail("another user's process answers for {}", root_dir);

  if (!request.empty()) ::send(daemon.get(), request.data(), request.size(), MSG_NOSIGNAL);
  ::shutdown(daemon.get(), SHUT_WR);
  std::optional<std::string> text = read_to_end(daemon, SIZE_MAX);
  if (!text && errno == EAGAIN) fail("the daemon of {} has not answered in {} s", root_dir, kTimeout.tv_sec);
  if (!text || text->empty()) fail("the daemon of {} answers only root and its own user", root_dir);
  return text;
}

}  // namespace lagline
