#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "pipeline/net/http.h"

namespace lagline {

/// A small HTTP/1.1 server on a thread of its own, so that it answers while the pipeline is blocked. It takes 256
/// connections at once, and closes one that is silent for 30 seconds or sends more than 8 KiB of body.
///
/// For large bodies, TLS or replies that wait for a commit, give a TcpServer an HttpProtocol instead.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  /// Listens at once, but answers nothing before start(). Throws Error.
  HttpServer(const std::string& address, uint16_t port, Handler handler);
  ~HttpServer();

  void start();
  /// As in 127.0.0.1:24231, with the port that the system chose if 0 was asked for.
  [[nodiscard]] std::string endpoint() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lagline
