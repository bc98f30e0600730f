#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/instant.h"

namespace lagline {

/// Makes HTTP and HTTPS requests with libcurl, and follows no redirect. Any thread may use it, and several at once.
class HttpClient {
 public:
  /// Where a text is empty, libcurl's default holds.
  struct Options {
    Duration open_timeout{};
    Duration read_timeout{};           // the longest time in which no byte moves
    std::optional<std::string> proxy;  // empty for none; without it, the environment decides
    bool reuse_connections = false;
    size_t kept_of_body = 1024;
    std::optional<std::string> username;  // for basic authentication
    std::string password;
    bool verify_peer = true;
    bool only_tls_1_3 = false;
    std::string ciphers;
    std::string ca_path;
    std::string certificate_path;
    std::string key_path;
    std::string key_passphrase;
    bool keep_dots_in_path = false;  // send /./ and /../ as they are
  };

  struct Request {
    std::string method;
    std::string url;
    std::vector<std::pair<std::string, std::string>> headers;
    std::string_view body;
    /// Asked at least once a second.
    std::function<bool()> is_cancelled;
    /// If set, it gets the body of a 200 piece by piece as that arrives, in place of the Response. It may throw Error.
    std::function<void(std::string_view)> on_body;
  };

  struct Response {
    int64_t status = 0;
    std::string body;  // cut to kept_of_body
    std::vector<std::pair<std::string, std::string>> headers;

    /// Whatever the name's letter case; empty if it is absent.
    [[nodiscard]] std::string_view header(std::string_view name) const;
  };

  /// `url` without its password and query, for messages. Nothing if it is no HTTP or HTTPS address.
  static std::optional<std::string> public_part(const std::string& url);

  explicit HttpClient(Options options);
  ~HttpClient();

  /// Throws Error if no whole response comes.
  Response send(const Request& request);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lagline
