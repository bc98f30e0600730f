#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "pipeline/net/address.h"
#include "pipeline/net/tls.h"

struct ssl_st;

namespace lagline {

/// A TCP socket that listens, and never blocks. Throws Error.
Descriptor listen_on(const Address& address);

/// One end of a TCP connection, with or without TLS. No call blocks.
class Socket {
 public:
  enum class End { None, Closed, Broken, TlsFailed };
  struct Transfer {
    size_t bytes = 0;  // they count even if the connection ended after them
    End end = End::None;
  };
  /// With TLS, read() needs this much room, since the rest of a half-read TLS record would wake nobody.
  static constexpr size_t kSmallestRead = 16 << 10;

  explicit Socket(Descriptor descriptor);
  Socket(Socket&&) = default;
  ~Socket();

  void accept_tls(const TlsContext& context);
  /// With `check_name`, the server's certificate must be for `server_name`.
  void connect_tls(const TlsContext& context, const std::string& server_name, bool check_name);
  /// Takes the TLS handshake as far as it can go now. read() does so too.
  End shake_hands();
  [[nodiscard]] bool is_established() const;
  [[nodiscard]] bool has_tls() const { return tls_ != nullptr; }

  Transfer read(std::span<char> room);
  /// What it did not take must start the bytes of the next call.
  Transfer write(std::string_view bytes);
  /// Tells the peer that nothing more will come.
  void finish_writing();

  /// True if the last call stopped because the system's send buffer was full.
  [[nodiscard]] bool waits_to_write() const { return waits_to_write_; }
  /// What the system has received and read() has not yet taken.
  [[nodiscard]] size_t bytes_waiting() const;
  /// Why it is Broken or TlsFailed.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  void begin_tls(const TlsContext& context);
  End after_system_call();
  End after_tls_call(int status);

  Descriptor descriptor_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  bool waits_to_write_ = false;
  std::string fault_;
};

/// A bound UDP socket. No call blocks.
class UdpSocket {
 public:
  struct Datagram {
    std::string_view bytes;  // valid until the next is received
    Address sender;
  };

  /// Throws Error.
  explicit UdpSocket(const Address& address);

  /// The system may grant less.
  void ask_for_buffer(uint64_t bytes) const;
  std::optional<Datagram> receive();
  void send(std::string_view bytes, const Address& to) const;
  /// How many datagrams the system has discarded since the last call, for want of room.
  uint64_t take_discarded();

  [[nodiscard]] Address address() const { return Address::of(descriptor_); }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
  std::string room_;
  uint32_t discarded_ = 0;
};

}  // namespace lagline
