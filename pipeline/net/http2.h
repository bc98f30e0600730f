#pragma once

#include "pipeline/context/reporter.h"
#include "pipeline/net/http.h"

namespace lagline {

/// HTTP/2 and HTTP/1.1 on one port of a TcpServer; a connection's first bytes tell which it speaks. With TLS, call
/// TlsContext::negotiate_http2().
///
/// An HTTP/2 connection may have 100 requests under way. The oldest unfinished one may send its whole body, and the
/// others 256 KiB each, so the connection's memory is bounded and it always moves.
class Http2Protocol final : public Protocol {
 public:
  /// Words the answer to an HTTP/2 request whose headers (431) or body (413) are too large.
  using Refuser = std::function<HttpResponse(const HttpRequest&, int status, const std::string& cause)>;

  /// `reporter` counts the requests that are too large or are abandoned.
  Http2Protocol(uint64_t largest_body, Reporter& reporter, const HttpProtocol::Handler& handler, Refuser refuser)
      : largest_body_(largest_body),
        reporter_(reporter),
        handler_(handler),
        refuser_(std::move(refuser)),
        http1_(largest_body, handler) {}

  void greet(Connection& connection) override;
  size_t receive(Connection& connection, std::string_view bytes) override;

 private:
  class Streams;
  struct StreamsSession;

  void receive_frames(Connection& connection, const std::shared_ptr<Streams>& streams, std::string_view bytes);

  uint64_t largest_body_;
  Reporter& reporter_;
  HttpProtocol::Handler handler_;
  Refuser refuser_;
  HttpProtocol http1_;
};

}  // namespace lagline
