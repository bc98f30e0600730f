#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/os/descriptor.h"

namespace lagline {

/// An IPv4 or IPv6 address with a port, or the path of a Unix socket.
class Address {
 public:
  /// Asks the system's resolver, which may block. Never empty; throws Error.
  static std::vector<Address> resolve(const std::string& host, uint16_t port);
  static bool is_number(const std::string& host);
  /// Without asking the resolver, so any name but localhost is not.
  static bool names_loopback(const std::string& host);
  /// Throws Error if it is too long.
  static Address of_path(const std::string& path);
  /// Where a socket is bound.
  static Address of(const Descriptor& socket);

  /// As in 127.0.0.1 or ::1. An IPv4 peer of an IPv6 socket is spelled as IPv4.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] uint16_t port() const { return ntohs(storage_.ip.sin6_port); }
  /// As in 127.0.0.1:80 or [::1]:80.
  [[nodiscard]] std::string to_string() const;
  /// The host's name by reverse lookup, which may block; its number if it has none.
  [[nodiscard]] std::string look_up_name() const;

  [[nodiscard]] bool is_v4() const { return storage_.ip.sin6_family == AF_INET; }
  [[nodiscard]] bool is_path() const { return storage_.ip.sin6_family == AF_UNIX; }
  [[nodiscard]] bool is_loopback() const;
  /// With an IPv4 address in its place within IPv6, so that both kinds compare.
  [[nodiscard]] in6_addr bits() const;

  // For system calls.
  [[nodiscard]] const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const {
    return is_v4() ? sizeof(sockaddr_in) : is_path() ? sizeof(sockaddr_un) : sizeof(sockaddr_in6);
  }

 private:
  union {
    sockaddr_un local;
    sockaddr_in6 ip;  // large enough for IPv4, which has the family and the port in the same place
  } storage_{};
};

/// A range of addresses.
class Subnet {
 public:
  explicit Subnet(const Address& only) : first_(only.bits()) {}
  /// Reads 10.0.0.0/8, fd00::/8 or a single address. Throws Error.
  static Subnet parse(std::string_view text);

  [[nodiscard]] bool contains(const Address& address) const;

 private:
  in6_addr first_;
  int fixed_bits_ = 128;
};

}  // namespace lagline
