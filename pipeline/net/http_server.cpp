#include "pipeline/net/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <optional>
#include <thread>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kMostConnections = 256;
constexpr size_t kLargestPart = 8 << 10;
constexpr std::chrono::seconds kPatience{30};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const HttpServer::Handler& handler, size_t& open_count)
      : stream_(std::move(socket)), handler_(handler), open_count_(++open_count) {}
  Connection(const Connection&) = delete;
  ~Connection() { --open_count_; }

  void read_request() {
    parser_.emplace();
    parser_->header_limit(kLargestPart);
    parser_->body_limit(kLargestPart);
    stream_.expires_after(kPatience);
    http::async_read(stream_, buffer_, *parser_, [self = shared_from_this()](error_code error, size_t) {
      if (!error) self->respond();
    });
  }

 private:
  HttpResponse answer(const HttpRequest& request) const {
    try {
      return handler_(request);
    } catch (const Error& error) {
      return {500, std::string(error.what()) + '\n'};
    }
  }

  void respond() {
    const auto& request = parser_->get();
    const std::string target(request.target());
    const size_t mark = target.find('?');
    HttpRequest asked{std::string(request.method_string()), target.substr(0, mark)};
    if (mark != std::string::npos) asked.query = target.substr(mark + 1);
    for (const auto& field : request) asked.headers.emplace_back(field.name_string(), field.value());
    HttpResponse reply = answer(asked);
    response_ = {static_cast<http::status>(reply.status), request.version(), std::move(reply.body)};
    response_.set(http::field::content_type, reply.content_type);
    for (const auto& [name, value] : reply.headers) response_.insert(name, value);
    response_.keep_alive(request.keep_alive());
    response_.prepare_payload();
    if (request.method() == http::verb::head) response_.body().clear();
    stream_.expires_after(kPatience);
    http::async_write(stream_, response_, [self = shared_from_this()](error_code error, size_t) {
      if (!error && self->response_.keep_alive()) self->read_request();
    });
  }

  boost::beast::tcp_stream stream_;
  const HttpServer::Handler& handler_;
  size_t& open_count_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

std::string_view HttpRequest::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (equal_ignoring_case(key, name)) return value;
  }
  return {};
}

struct HttpServer::State {
  // Connections end with the context, so what they refer to comes before it.
  Handler handler;
  size_t open_connections = 0;
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  asio::steady_timer pause{context};
  std::thread thread;

  void accept() {
    acceptor.async_accept([this](error_code error, tcp::socket socket) {
      if (!error && open_connections < kMostConnections) {
        std::make_shared<Connection>(std::move(socket), handler, open_connections)->read_request();
      }
      // With no descriptors left, trying again at once would spin.
      pause.expires_after(std::chrono::milliseconds(error ? 100 : 0));
      pause.async_wait([this](error_code) { accept(); });
    });
  }
};

HttpServer::HttpServer(const std::string& address, uint16_t port, Handler handler) : state_(std::make_unique<State>()) {
  state_->handler = std::move(handler);
  try {
    const auto found = tcp::resolver(state_->context).resolve(address, std::to_string(port), tcp::resolver::passive);
    state_->acceptor = tcp::acceptor(state_->context, found.begin()->endpoint());
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on {}:{}: {}", address, port, error.code().message());
  }
}

HttpServer::~HttpServer() {
  state_->context.stop();
  if (state_->thread.joinable()) state_->thread.join();
}

void HttpServer::start() {
  if (state_->thread.joinable()) return;
  state_->accept();
  state_->thread = std::thread([this] { state_->context.run(); });
}

bool HttpServer::is_loopback() const { return state_->acceptor.local_endpoint().address().is_loopback(); }

std::string HttpServer::endpoint() const {
  const tcp::endpoint local = state_->acceptor.local_endpoint();
  const std::string address = local.address().to_string();
  return fmt::format("{}:{}", local.address().is_v6() ? "[" + address + "]" : address, local.port());
}

}  // namespace lagline
