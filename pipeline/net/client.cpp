#include "pipeline/net/client.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "formats/units.h"

namespace lagline {
namespace {

using SteadyClock = std::chrono::steady_clock;

class Deadline {
 public:
  explicit Deadline(const Timeout& timeout) : timeout_(timeout) {}

  /// False once the time is up.
  [[nodiscard]] bool wait(int descriptor, bool to_write) const {
    pollfd watched{descriptor, static_cast<short>(to_write ? POLLOUT : POLLIN), 0};
    for (;;) {
      if (timeout_.cancelled()) fail("lagline is stopping");
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(timeout_.limit - (SteadyClock::now() - start_));
      if (left.count() <= 0) return false;
      if (::poll(&watched, 1, static_cast<int>(std::min<int64_t>(left.count(), 100))) > 0) return true;
    }
  }

  void wait_or_fail(int descriptor, bool to_write, std::string_view lacking) const {
    if (!wait(descriptor, to_write)) fail("{} within {}", lacking, describe_duration(timeout_.limit));
  }

 private:
  const Timeout& timeout_;
  SteadyClock::time_point start_ = SteadyClock::now();
};

Descriptor connect_to(const Address& server, int type, const Timeout& timeout) {
  Descriptor socket(::socket(server.data()->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || (::connect(socket.get(), server.data(), server.size()) != 0 && errno != EINPROGRESS)) {
    fail("cannot connect: {}", errno_text());
  }
  Deadline(timeout).wait_or_fail(socket.get(), true, "no connection");
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) fail("cannot connect: {}", std::generic_category().message(error));
  return socket;
}

void check(Socket::End end, const Socket& socket) {
  switch (end) {
    case Socket::End::None: return;
    case Socket::End::Closed: fail("it closed the connection");
    case Socket::End::Broken: fail("the connection broke: {}", socket.fault());
    case Socket::End::TlsFailed: fail("TLS failed: {}", socket.fault());
  }
}

Socket::Transfer read_into(std::string& out, Socket& socket) {
  std::array<char, Socket::kSmallestRead> room;
  const Socket::Transfer got = socket.read(room);
  out.append(room.data(), got.bytes);
  return got;
}

}  // namespace

TcpClient::TcpClient(const Address& server, const Timeout& timeout)
    : socket_(connect_to(server, SOCK_STREAM, timeout)) {}

void TcpClient::start_tls(const TlsContext& context, const std::string& server_name, bool check_name,
                          const Timeout& timeout) {
  socket_.connect_tls(context, server_name, check_name);
  for (const Deadline deadline(timeout);;) {
    check(socket_.shake_hands(), socket_);
    if (socket_.is_established()) return;
    deadline.wait_or_fail(socket_.descriptor(), socket_.waits_to_write(), "no TLS handshake");
  }
}

void TcpClient::send(std::string_view bytes, const Timeout& timeout) {
  for (;;) {
    const Socket::Transfer sent = socket_.write(bytes);
    check(sent.end, socket_);
    bytes.remove_prefix(sent.bytes);
    if (bytes.empty()) return;
    Deadline(timeout).wait_or_fail(socket_.descriptor(), socket_.waits_to_write(), "it took no data");
  }
}

void TcpClient::receive(std::string& out, const Timeout& timeout) {
  for (const Deadline deadline(timeout);;) {
    const Socket::Transfer got = read_into(out, socket_);
    if (got.bytes > 0) return;
    check(got.end, socket_);
    deadline.wait_or_fail(socket_.descriptor(), socket_.waits_to_write(), "no reply");
  }
}

bool TcpClient::receive_now(std::string& out) {
  const Socket::End end = read_into(out, socket_).end;
  if (end == Socket::End::TlsFailed) check(end, socket_);
  return end == Socket::End::None;
}

void TcpClient::finish(std::string& out, const Timeout& timeout) {
  socket_.finish_writing();
  const Deadline deadline(timeout);
  while (receive_now(out) && out.empty() && deadline.wait(socket_.descriptor(), false)) {
  }
}

void TcpClient::finish_confirmed(const Timeout& timeout) {
  std::string ignored;
  if (const Socket::End end = read_into(ignored, socket_).end; end != Socket::End::None) check(end, socket_);
  socket_.finish_writing();
  if (!socket_.fault().empty()) check(Socket::End::Broken, socket_);
  // A server that closes with bytes unread resets the connection.
  for (const Deadline deadline(timeout); deadline.wait(socket_.descriptor(), false); ignored.clear()) {
    const Socket::End end = read_into(ignored, socket_).end;
    if (end == Socket::End::Closed) break;
    check(end, socket_);
  }
  // The server may close before it acknowledges what marks the end.
  const int end_marks = socket_.has_tls() ? 64 : 1;
  if (int unacknowledged = 0;
      ::ioctl(socket_.descriptor(), SIOCOUTQ, &unacknowledged) != 0 || unacknowledged > end_marks) {
    fail("it has not taken all the data");
  }
}

UdpClient::UdpClient(const Address& server, const Timeout& timeout)
    : socket_(connect_to(server, SOCK_DGRAM, timeout)) {}

void UdpClient::send(std::string_view bytes, const Timeout& timeout) {
  while (::send(socket_.get(), bytes.data(), bytes.size(), 0) < 0) {
    if (errno != EAGAIN && errno != EINTR) fail("{}", errno_text());
    Deadline(timeout).wait_or_fail(socket_.get(), true, "no room to send");
  }
}

void UdpClient::check_for_refusal(const Timeout& timeout) {
  if (!Deadline(timeout).wait(socket_.get(), false)) return;
  if (char reply = 0; ::recv(socket_.get(), &reply, 1, 0) < 0) fail("{}", errno_text());
}

void udp_round_trip(const Address& server, std::string_view bytes, const Timeout& timeout) {
  const Descriptor socket = connect_to(server, SOCK_DGRAM, timeout);
  if (::send(socket.get(), bytes.data(), bytes.size(), 0) < 0) fail("cannot send by UDP: {}", errno_text());
  Deadline(timeout).wait_or_fail(socket.get(), false, "no reply by UDP");
  if (char reply = 0; ::recv(socket.get(), &reply, 1, 0) < 0) fail("no reply by UDP: {}", errno_text());
}

}  // namespace lagline
