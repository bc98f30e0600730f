#pragma once

#include <mutex>

#include "pipeline/net/http_client.h"
#include "pipeline/net/tls.h"

namespace lagline {

/// Posts to one server over HTTP/2, with or without TLS, and keeps its connection open. It is for gRPC, where libcurl
/// 7.88 cannot use a connection without TLS twice. Any thread may use it; those that send at once have a connection
/// each.
class Http2Client {
 public:
  struct Options {
    std::string host;  // an IPv6 address without its brackets
    uint16_t port = 0;
    std::optional<TlsSettings> tls;  // its files are read anew for each connection
    bool check_name = true;
    Duration open_timeout{};
    Duration read_timeout{};  // the longest time in which a request makes no progress
    size_t kept_of_body = 0;
  };

  /// Throws Error if the TLS settings cannot be used.
  explicit Http2Client(Options options);
  ~Http2Client();

  /// The request's `url` is only a path. The response's headers include its trailers. Throws Error if no whole response
  /// comes.
  HttpClient::Response send(const HttpClient::Request& request);

 private:
  class Channel;

  std::unique_ptr<Channel> take_idle();

  const Options options_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Channel>> idle_;
};

}  // namespace lagline
