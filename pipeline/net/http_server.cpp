#include "pipeline/net/http_server.h"

#include <thread>

#include "pipeline/net/tcp_server.h"
#include "pipeline/os/system_clock.h"
#include "pipeline/os/waker.h"

namespace lagline {
namespace {

constexpr size_t kLargestBody = 8 << 10;
constexpr uint64_t kMemoryForRequests = 2 << 20;
constexpr TcpServer::Limits kLimits{.connections = 256, .silence = std::chrono::seconds(30)};

HttpResponse answer(const HttpServer::Handler& handler, const HttpRequest& request) {
  try {
    return handler(request);
  } catch (const Error& error) {
    return {500, std::string(error.what()) + '\n'};
  }
}

}  // namespace

struct HttpServer::State {
  State(const Address& address, Handler handler)
      : protocol(kLargestBody,
                 [handler = std::move(handler)](const HttpRequest& request, const HttpReply& reply) {
                   reply.send(answer(handler, request));
                 }),
        server(address) {
    // A bad request costs no record, and its sender is told.
    reporter.set_log_level(LogLevel::Error);
    server.work_for({&protocol, &reporter, &clock, &memory, kLimits});
  }

  void run() {
    try {
      while (!closing) waker.wait(server.poll(), server.descriptor());
    } catch (const Error& error) {
      reporter.log(LogLevel::Error, "{} no longer answers: {}", server.address().to_string(), error.what());
    }
  }

  SystemClock clock;
  Reporter reporter{"http", "system", "http", clock};
  MemoryBudget memory{kMemoryForRequests};
  HttpProtocol protocol;
  TcpServer server;
  Waker waker;
  std::atomic<bool> closing = false;
  std::thread thread;
};

HttpServer::HttpServer(const std::string& address, uint16_t port, Handler handler)
    : state_(std::make_unique<State>(Address::resolve(address, port).front(), std::move(handler))) {}

HttpServer::~HttpServer() {
  state_->closing = true;
  state_->waker.wake();
  if (state_->thread.joinable()) state_->thread.join();
}

void HttpServer::start() {
  if (!state_->thread.joinable()) state_->thread = std::thread([this] { state_->run(); });
}

std::string HttpServer::endpoint() const { return state_->server.address().to_string(); }

}  // namespace lagline
