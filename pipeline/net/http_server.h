#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lagline {

struct HttpRequest {
  std::string method;
  std::string path;   // without the query
  std::string query;  // as sent, without the ?
  std::vector<std::pair<std::string, std::string>> headers;

  /// Whatever the name's letter case; empty if it is absent.
  [[nodiscard]] std::string_view header(std::string_view name) const;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

/// A small HTTP/1.1 server on a thread of its own. It takes 256 connections at once, and closes one that is silent
/// for 30 seconds or sends more than 8 KiB of headers or body.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  /// Listens at once, but answers nothing before start(). Throws Error.
  HttpServer(const std::string& address, uint16_t port, Handler handler);
  ~HttpServer();

  void start();
  /// As in 127.0.0.1:24231, with the port that the system chose if 0 was asked for.
  [[nodiscard]] std::string endpoint() const;
  [[nodiscard]] bool is_loopback() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lagline
