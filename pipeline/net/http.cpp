#include "pipeline/net/http.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <curl/curl.h>

#include <algorithm>

#include "formats/text.h"
#include "formats/units.h"

namespace lagline {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

constexpr std::string_view kLastChunk = "0\r\n\r\n";

/// Builds one request from Beast's events. The body grows only as its bytes arrive, whatever length is claimed.
class RequestParser final : public http::basic_parser<true> {
 public:
  explicit RequestParser(uint64_t largest_body) {
    header_limit(kLargestHttpHead);
    body_limit(largest_body);
  }

  HttpRequest request;
  ReceiveBuffer received_body;
  size_t head_size = 0;
  bool body_invited = false;

 private:
  void on_request_impl(http::verb, Text method, Text target, int version, error_code&) override {
    const size_t mark = target.find('?');
    request.method = method;
    request.is_http_1_0 = version == 10;
    request.path = target.substr(0, mark);
    if (mark != Text::npos) request.query = target.substr(mark + 1);
  }
  void on_field_impl(http::field, Text name, Text value, error_code&) override {
    if (!is_header_done()) request.headers.emplace_back(name, value);
  }
  size_t on_body_impl(Text body, error_code&) override {
    received_body.append({body.data(), body.size()});
    return body.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text body, error_code& error) override { return on_body_impl(body, error); }

  void on_response_impl(int, Text, int, error_code&) override {}
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, Text, error_code&) override {}
  void on_finish_impl(error_code&) override {}
};

struct HttpSession final : Session {
  [[nodiscard]] size_t bytes_held() const override {
    if (!parser) return 0;
    return parser->head_size + std::span(parser->request.headers).size_bytes() + parser->received_body.size();
  }

  void send_more(Connection& connection) override {
    if (streamed && streamed->size() > 0) {
      std::string chunk(std::min(streamed->size(), kPieceSize), '\0');
      streamed->take(chunk);
      connection.send(fmt::format("{:x}\r\n{}\r\n", chunk.size(), chunk));
    } else if (streamed && streamed->has_ended()) {
      connection.send(kLastChunk);
      connection.close();
    }
  }

  std::unique_ptr<RequestParser> parser;   // null between requests
  std::shared_ptr<OutgoingBody> streamed;  // such a response is the connection's last
};

void append_header(std::string& out, std::string_view name, std::string_view value) {
  const size_t start = out.size();
  out.append(name).append(": ").append(value);
  std::replace_if(
      out.begin() + static_cast<ptrdiff_t>(start), out.end(), [](char c) { return c == '\r' || c == '\n'; }, ' ');
  out += "\r\n";
}

std::string status_line_of(const HttpResponse& response) {
  const std::string_view phrase = http::obsolete_reason(http::int_to_status(response.status));
  return fmt::format("HTTP/1.1 {} {}\r\n", response.status, phrase);
}

void append_last_headers(std::string& out, const HttpResponse& response, bool keep_alive) {
  append_header(out, "Connection", keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) append_header(out, name, value);
  out += "\r\n";
}

std::string bytes_of(const HttpResponse& response, bool keep_alive, bool without_body) {
  std::string out = status_line_of(response);
  const bool has_content = response.status != 204 && response.status != 304;
  if (has_content) {
    append_header(out, "Content-Type", response.content_type);
    append_header(out, "Content-Length", std::to_string(response.body.size()));
  }
  append_last_headers(out, response, keep_alive);
  if (has_content && !without_body) out += response.body;
  return out;
}

std::string chunked_head_of(const HttpResponse& response) {
  std::string out = status_line_of(response);
  append_header(out, "Content-Type", response.content_type);
  append_header(out, "Transfer-Encoding", "chunked");
  append_last_headers(out, response, false);
  return out;
}

[[noreturn]] void refuse(Connection& connection, int status, const std::string& cause) {
  connection.send(bytes_of({status, cause + '\n'}, false, false));
  connection.close_gently();
  throw BadMessage(cause, status == 400 ? kBadMessage : kMessageTooLarge);
}

}  // namespace

std::string_view HttpRequest::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (equal_ignoring_case(key, name)) return value;
  }
  return {};
}

void HttpReply::send(const HttpResponse& response) const {
  if (memory) *memory += response.body.size();
  promise.keep_with([encode = encode, memory = memory, response] {
    if (memory) *memory -= response.body.size();
    return encode(response);
  });
}

ResponseStream HttpReply::stream(const HttpResponse& head) const {
  promise.keep("");
  return {send_head(head), promise};
}

void HttpProtocol::greet(Connection& connection) { connection.session = std::make_unique<HttpSession>(); }

size_t HttpProtocol::receive(Connection& connection, std::string_view bytes) {
  auto& session = static_cast<HttpSession&>(*connection.session);
  // It reads on only to notice when the peer leaves.
  if (session.streamed) return bytes.size();
  std::unique_ptr<RequestParser>& parser = session.parser;
  if (!parser) {
    // Some clients follow a body with a line break.
    if (bytes[0] == '\r' || bytes[0] == '\n') return 1;
    parser = std::make_unique<RequestParser>(largest_body_);
  }
  const bool in_head = !parser->is_header_done();
  // Beast asserts that it is given so much of a last chunk. At least that much is always still to come.
  if (!in_head && parser->chunked() && bytes.size() < kLastChunk.size()) return 0;
  error_code error;
  const size_t taken = parser->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  parser->head_size += in_head ? taken : 0;

  const bool needs_more = error == http::error::need_more;
  // Beast's own limit starts again with each call, and does not cover a chunk's header.
  if (error == http::error::header_limit || parser->head_size > kLargestHttpHead ||
      (needs_more && bytes.size() - taken > kLargestHttpHead)) {
    refuse(connection, 431, fmt::format("the headers are larger than {}", describe_size(kLargestHttpHead)));
  }
  if (error == http::error::body_limit) {
    refuse(connection, 413, fmt::format("the body is larger than {}", describe_size(largest_body_)));
  }
  if (error && !needs_more) refuse(connection, 400, "not an HTTP request: " + error.message());

  if (parser->is_done()) {
    const std::unique_ptr<RequestParser> done = std::move(parser);
    done->request.body = done->received_body.view();
    done->request.peer = connection.peer();
    const auto encode = [keep_alive = done->keep_alive(), without_body = done->request.method == "HEAD"](
                            const HttpResponse& response) { return bytes_of(response, keep_alive, without_body); };
    const auto send_head = [&](const HttpResponse& head) {
      connection.send(chunked_head_of(head));
      return session.streamed = std::make_shared<OutgoingBody>(std::make_shared<ReplyMemory>());
    };
    handler_(done->request, {connection.promise(), encode, send_head});
    if (!done->keep_alive() && !session.streamed) connection.close();
  } else if (parser->is_header_done() && !std::exchange(parser->body_invited, true) &&
             equal_ignoring_case(parser->request.header("Expect"), "100-continue")) {
    connection.send("HTTP/1.1 100 Continue\r\n\r\n");
  }
  return taken;
}

std::string percent_decoded(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const std::unique_ptr<char, void (*)(void*)> decoded(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  if (!decoded) throw std::bad_alloc();
  return {decoded.get(), static_cast<size_t>(size)};
}

std::vector<std::pair<std::string, std::string>> form_fields(std::string_view text) {
  constexpr size_t kMaxFields = 1024;
  std::vector<std::pair<std::string, std::string>> fields;
  while (!text.empty() && fields.size() < kMaxFields) {
    std::string field(text.substr(0, text.find('&')));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    if (field.empty()) continue;
    std::ranges::replace(field, '+', ' ');
    const std::string_view name = std::string_view(field).substr(0, field.find('='));
    const std::string_view value = std::string_view(field).substr(std::min(name.size() + 1, field.size()));
    fields.emplace_back(percent_decoded(name), percent_decoded(value));
  }
  return fields;
}

}  // namespace lagline
