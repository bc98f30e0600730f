#pragma once

// What lagline takes from OpenSSL, besides the reading and writing in socket.h.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct ssl_ctx_st;

namespace lagline {

enum class TlsVersion { V1_1, V1_2, V1_3 };

struct TlsSettings {
  enum class Role { Server, Client };

  Role role = Role::Server;
  std::optional<std::string> certificate_path;  // PEM, with its chain; a server without one makes its own
  std::optional<std::string> key_path;
  std::string key_passphrase;
  std::vector<std::string> authority_paths;  // a client without any trusts the system's
  bool verify_peer = false;
  bool trust_listed_leaves = false;  // an authority file may hold the peer's own certificate
  bool allow_weak = false;
  TlsVersion lowest = TlsVersion::V1_2;
  TlsVersion highest = TlsVersion::V1_3;
  std::optional<std::string> ciphers;
};

/// Loaded certificates and settings. Copies share them, and a connection keeps its own alive.
class TlsContext {
 public:
  /// Throws Error.
  explicit TlsContext(const TlsSettings& settings);

  /// Has a client ask for HTTP/2 in the handshake, and a server agree to it or to HTTP/1.1. Call it before any use.
  void negotiate_http2() const;

  [[nodiscard]] ssl_ctx_st* get() const { return context_.get(); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

/// Why this thread's last call of OpenSSL failed.
std::string take_tls_error();

std::string sha512_hex(std::string_view bytes);
std::string random_bytes(size_t count);

}  // namespace lagline
