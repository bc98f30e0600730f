#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/net/connection.h"
#include "pipeline/net/response_stream.h"

namespace lagline {

constexpr size_t kLargestHttpHead = 32 << 10;

struct HttpRequest {
  std::string method;
  std::string path;   // as sent, without the query
  std::string query;  // as sent, without the ?
  std::vector<std::pair<std::string, std::string>> headers;
  std::string_view body;  // valid while the handler runs
  Address peer;
  bool is_http2 = false;
  bool is_http_1_0 = false;

  /// Whatever the name's letter case; empty if it is absent.
  [[nodiscard]] std::string_view header(std::string_view name) const;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
  std::vector<std::pair<std::string, std::string>> trailers;  // only HTTP/2 sends them
};

/// The way to answer one request: once, at any time and from any thread.
struct HttpReply {
  void send(const HttpResponse& response) const;
  /// In place of send(), for a body that is made piece by piece. Only the handler itself may call it.
  [[nodiscard]] ResponseStream stream(const HttpResponse& head) const;
  /// The bytes of other replies that wait for this client. Look at it before making a large one.
  [[nodiscard]] size_t held_by_connection() const { return memory ? memory->load() : 0; }

  Promise promise;
  std::function<std::string(const HttpResponse&)> encode;  // runs on the server's thread
  std::function<std::shared_ptr<OutgoingBody>(const HttpResponse&)> send_head;
  std::shared_ptr<ReplyMemory> memory;  // null in HTTP/1.1, which has one reply at a time
};

/// HTTP/1.1 for a TcpServer, whose `replies_owed` must be 1 so that replies keep their order. It answers malformed and
/// oversized requests itself; headers may take 32 KiB.
class HttpProtocol final : public Protocol {
 public:
  using Handler = std::function<void(const HttpRequest&, HttpReply)>;

  HttpProtocol(uint64_t largest_body, Handler handler) : largest_body_(largest_body), handler_(std::move(handler)) {}

  void greet(Connection& connection) override;
  size_t receive(Connection& connection, std::string_view bytes) override;

 private:
  uint64_t largest_body_;
  Handler handler_;
};

std::string percent_decoded(std::string_view text);
/// The decoded names and values of a query, or of a form's body.
std::vector<std::pair<std::string, std::string>> form_fields(std::string_view text);

}  // namespace lagline
