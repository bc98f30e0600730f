#include "pipeline/status/status_socket.h"

#include <fcntl.h>
#include <poll.h>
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

std::optional<uid_t> user_of_peer(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid;
}

bool peer_is_root_or(uid_t user, const Descriptor& socket) {
  const std::optional<uid_t> peer = user_of_peer(socket);
  return peer == 0U || peer == user;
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

bool Caller::send(std::string_view text) {
  // Once the daemon is closing, a caller that keeps up still gets the last words.
  for (int tries_left = 5; !text.empty() && !has_left_ && tries_left > 0; tries_left -= closing_ ? 1 : 0) {
    const ssize_t sent = ::send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    has_left_ = sent < 0 && errno != EAGAIN && errno != EINTR;
    if (sent > 0) text.remove_prefix(sent);
    pollfd writable{socket_.get(), POLLOUT, 0};
    if (!text.empty()) ::poll(&writable, 1, 50);
  }
  // Nothing may follow a part of a line.
  has_left_ |= !text.empty();
  return !has_left_;
}

void Caller::offer(std::string_view text) {
  pollfd writable{socket_.get(), POLLOUT, 0};
  if (::poll(&writable, 1, 0) > 0) send(text);
}

bool Caller::wait(Duration time) {
  pollfd hung_up{socket_.get(), 0, 0};
  has_left_ |= !closing_ && ::poll(&hung_up, 1, static_cast<int>(to_millis(time))) > 0;
  return !has_left_ && !closing_;
}

StatusSocket::Serving::Serving(StatusSocket& socket, Answer answer) : socket_(socket), answer_(std::move(answer)) {
  socket_.listen();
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

StatusSocket::Serving::~Serving() {
  is_accepting_ = false;
  waker_.wake();
  thread_.join();
  // Only now, since a tap that is ended calls again at once, and must reach the next config.
  closing_ = true;
  sessions_.clear();
}

void StatusSocket::Serving::serve() {
  const Descriptor& listener = socket_.listener_;
  for (; is_accepting_; waker_.wait(std::chrono::seconds(1), listener.get())) {
    attempt([this] { socket_.listen(); });
    if (!listener) continue;
    Descriptor caller(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // With no descriptors left, the listener stays readable.
    if (!caller && errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!caller || !peer_is_root_or(::geteuid(), caller)) continue;
    limit_waits(caller);
    const std::optional<std::string> request = read_to_end(caller, kLongestRequest);
    if (!request) continue;
    try {
      std::variant<std::string, Session> answer = answer_(*request);
      if (const auto* text = std::get_if<std::string>(&answer)) {
        ::send(caller.get(), text->data(), text->size(), MSG_NOSIGNAL);
      } else {
        start_session(std::get<Session>(std::move(answer)), std::move(caller));
      }
    } catch (const std::exception& error) {
      log(LogLevel::Warn, "cannot answer lagline status: {}", error.what());
    }
  }
}

void StatusSocket::Serving::start_session(Session session, Descriptor socket) {
  sessions_.remove_if([](const RunningSession& each) { return each.has_ended.load(); });
  RunningSession& running = sessions_.emplace_back();
  running.thread = std::jthread([this, &running, run = std::move(session), own = std::move(socket)]() mutable {
    Caller caller(std::move(own), closing_);
    try {
      std::exchange(run, {})(caller);
    } catch (const std::exception& error) {
      log(LogLevel::Warn, "cannot answer a command: {}", error.what());
    }
    running.has_ended = true;
  });
}

Descriptor call_daemon(const std::string& root_dir, std::string_view request) {
  const std::optional<Address> address = address_for(root_dir);
  if (!address) return {};
  Descriptor daemon(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  limit_waits(daemon);
  if (::connect(daemon.get(), address->get(), address->size) != 0) {
    if (errno == ECONNREFUSED) return {};
    fail_with_errno("reach the daemon of", root_dir);
  }
  if (!peer_is_root_or(address->owner, daemon)) fail("another user's process answers for {}", root_dir);

  if (!request.empty()) ::send(daemon.get(), request.data(), request.size(), MSG_NOSIGNAL);
  ::shutdown(daemon.get(), SHUT_WR);
  return daemon;
}

std::optional<std::string> ask_daemon(const std::string& root_dir, std::string_view request) {
  const Descriptor daemon = call_daemon(root_dir, request);
  if (!daemon) return std::nullopt;
  std::optional<std::string> text = read_to_end(daemon, SIZE_MAX);
  if (!text && errno == EAGAIN) fail("the daemon of {} has not answered in {} s", root_dir, kTimeout.tv_sec);
  if (text && !text->empty()) return text;
  fail_if_refused(root_dir, daemon);
  return std::nullopt;
}

void fail_if_refused(const std::string& root_dir, const Descriptor& daemon) {
  const std::optional<uid_t> its_user = user_of_peer(daemon);
  if (::geteuid() != 0 && ::geteuid() != its_user) {
    fail("the daemon of {} answers only root and its own user", root_dir);
  }
}

}  // namespace lagline
