#include "pipeline/net/socket.h"

#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "formats/error.h"

namespace lagline {
namespace {

constexpr size_t kLargestDatagram = 64 << 10;

void set_option(int socket, int level, int name, int value) { ::setsockopt(socket, level, name, &value, sizeof value); }

Descriptor bind_to(const Address& address, int type) {
  Descriptor socket(::socket(address.data()->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // For TCP this lets a restart bind at once. For UDP it would let two daemons share a port unawares.
  if (socket && type == SOCK_STREAM) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (!socket || ::bind(socket.get(), address.data(), address.size()) != 0 ||
      (type == SOCK_STREAM && ::listen(socket.get(), SOMAXCONN) != 0)) {
    const std::string cause = errno_text();
    fail("cannot listen on {}{}: {}", type == SOCK_DGRAM ? "UDP " : "", address.to_string(), cause);
  }
  return socket;
}

}  // namespace

Descriptor listen_on(const Address& address) { return bind_to(address, SOCK_STREAM); }

Socket::Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)), tls_(nullptr, SSL_free) {
  // Replies are small and somebody waits for each.
  set_option(descriptor_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
}

Socket::~Socket() {
  if (tls_ && is_established() && fault_.empty()) SSL_shutdown(tls_.get());
}

void Socket::begin_tls(const TlsContext& context) {
  tls_.reset(SSL_new(context.get()));
  if (!tls_ || SSL_set_fd(tls_.get(), descriptor()) != 1) fail("cannot start TLS: {}", take_tls_error());
}

void Socket::accept_tls(const TlsContext& context) {
  begin_tls(context);
  SSL_set_accept_state(tls_.get());
}

void Socket::connect_tls(const TlsContext& context, const std::string& server_name, bool check_name) {
  begin_tls(context);
  SSL_set_connect_state(tls_.get());
  if (!Address::is_number(server_name)) SSL_set_tlsext_host_name(tls_.get(), server_name.c_str());
  if (check_name && SSL_set1_host(tls_.get(), server_name.c_str()) != 1) fail("cannot start TLS: {}", take_tls_error());
}

bool Socket::is_established() const { return !tls_ || SSL_is_init_finished(tls_.get()) == 1; }

Socket::End Socket::shake_hands() {
  if (is_established()) return End::None;
  ERR_clear_error();
  return after_tls_call(SSL_do_handshake(tls_.get()));
}

Socket::Transfer Socket::read(std::span<char> room) {
  if (!tls_) {
    const ssize_t got = ::recv(descriptor(), room.data(), room.size(), 0);
    if (got > 0) return {static_cast<size_t>(got)};
    return {0, got == 0 ? End::Closed : after_system_call()};
  }
  size_t total = 0;
  for (size_t got = 0; room.size() - total >= kSmallestRead; total += got) {
    ERR_clear_error();
    const int status = SSL_read_ex(tls_.get(), room.data() + total, room.size() - total, &got);
    if (const End end = after_tls_call(status); status != 1) return {total, end};
  }
  return {total};
}

Socket::Transfer Socket::write(std::string_view bytes) {
  size_t total = 0;
  while (total < bytes.size()) {
    size_t put = 0;
    if (tls_) {
      ERR_clear_error();
      const int status = SSL_write_ex(tls_.get(), bytes.data() + total, bytes.size() - total, &put);
      if (const End end = after_tls_call(status); status != 1) return {total, end};
    } else if (const ssize_t sent = ::send(descriptor(), bytes.data() + total, bytes.size() - total, MSG_NOSIGNAL);
               sent >= 0) {
      put = sent;
    } else {
      const End end = after_system_call();
      waits_to_write_ = end == End::None;
      return {total, end};
    }
    total += put;
  }
  waits_to_write_ = false;
  return {total};
}

void Socket::finish_writing() {
  errno = 0;
  if (tls_ && is_established() && fault_.empty() && SSL_shutdown(tls_.get()) < 0) {
    // The kernel reports a reset only once, so a later read would see an orderly end.
    if (errno == ECONNRESET || errno == EPIPE) fault_ = errno_text();
  }
  ::shutdown(descriptor(), SHUT_WR);
}

size_t Socket::bytes_waiting() const {
  int bytes = 0;
  ::ioctl(descriptor(), FIONREAD, &bytes);
  return bytes;
}

Socket::End Socket::after_system_call() {
  if (errno == EAGAIN || errno == EINTR) return End::None;
  fault_ = errno_text();
  return End::Broken;
}

Socket::End Socket::after_tls_call(int status) {
  const int error = SSL_get_error(tls_.get(), status);
  waits_to_write_ = error == SSL_ERROR_WANT_WRITE;
  switch (error) {
    case SSL_ERROR_NONE:
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE: return End::None;
    case SSL_ERROR_ZERO_RETURN: return End::Closed;
    case SSL_ERROR_SYSCALL: fault_ = errno_text(); return End::Broken;
    default:
      fault_ = take_tls_error();
      if (const long verdict = SSL_get_verify_result(tls_.get());
          verdict != X509_V_OK && SSL_get_verify_mode(tls_.get()) != SSL_VERIFY_NONE) {
        fault_ += fmt::format(" ({})", X509_verify_cert_error_string(verdict));
      }
      return End::TlsFailed;
  }
}

UdpSocket::UdpSocket(const Address& address) : descriptor_(bind_to(address, SOCK_DGRAM)), room_(kLargestDatagram, 0) {}

void UdpSocket::ask_for_buffer(uint64_t bytes) const {
  set_option(descriptor(), SOL_SOCKET, SO_RCVBUF, static_cast<int>(std::min<uint64_t>(bytes, INT32_MAX)));
}

std::optional<UdpSocket::Datagram> UdpSocket::receive() {
  Address sender;
  socklen_t size = sender.size();
  const ssize_t got = ::recvfrom(descriptor(), room_.data(), room_.size(), 0, sender.data(), &size);
  if (got < 0) return std::nullopt;
  return Datagram{std::string_view(room_).substr(0, got), sender};
}

void UdpSocket::send(std::string_view bytes, const Address& to) const {
  ::sendto(descriptor(), bytes.data(), bytes.size(), 0, to.data(), to.size());
}

uint64_t UdpSocket::take_discarded() {
  std::array<uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t size = sizeof figures;
  if (::getsockopt(descriptor(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size) != 0) return 0;
  const uint32_t before = std::exchange(discarded_, figures[SK_MEMINFO_DROPS]);
  return discarded_ - before;
}

}  // namespace lagline
