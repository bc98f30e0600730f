#pragma once

// The forward protocol's handshake, in which each side proves that it knows the shared key. The server sends a Helo,
// the client a Ping, and the server a Pong.

#include <string>
#include <string_view>

#include "formats/error.h"

namespace lagline::forward {

constexpr size_t kSaltSize = 16;
constexpr size_t kLargestGreeting = 4096;
constexpr Failure kNoPing{"it sent no PING; a sender needs the shared_key of <security>"};

struct Helo {
  std::string nonce;
  std::string user_salt;  // empty if no account is needed
  bool keepalive = true;

  [[nodiscard]] std::string key_digest(std::string_view salt, std::string_view hostname, std::string_view key) const;
  [[nodiscard]] std::string password_digest(std::string_view username, std::string_view password) const;

  [[nodiscard]] std::string encode() const;
  static Result<Helo> decode(std::string_view bytes);
};

struct Ping {
  std::string hostname;
  std::string salt;
  std::string key_digest;
  std::string username;
  std::string password_digest;

  [[nodiscard]] std::string encode() const;
  static Result<Ping> decode(std::string_view bytes);
};

struct Pong {
  bool admitted = false;
  std::string reason;
  std::string hostname;
  std::string key_digest;

  [[nodiscard]] std::string encode() const;
  static Result<Pong> decode(std::string_view bytes);
};

}  // namespace lagline::forward
