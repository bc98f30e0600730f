#pragma once

#include <optional>
#include <string>

#include "pipeline/net/http_server.h"
#include "pipeline/plugin/source.h"

namespace lagline {

/// The base of the sources that serve the daemon's own figures over HTTP.
class ServingSource : public Source {
 public:
  // Only by the first poll has every other plugin started, and so has figures to give.
  Duration poll() override {
    server_->start();
    return kSleepUntilWoken;
  }

  void stop() override { server_.reset(); }
  [[nodiscard]] std::vector<std::string> tags() const override { return {}; }

 protected:
  template <class Self>
  static void describe_port(Schema<Self>& s, std::string_view default_port) {
    s.template option<int64_t>("port", &ServingSource::port_)
        .defaults_to(default_port)
        .at_least("0")
        .at_most("65535")
        .help("Port to listen on. With 0 the system picks one, and the log names it.");
  }

  void configure_port(const Setup& setup) { port_at_ = setup.where("port"); }

  /// Call it from start(). Returns the endpoint, as in 127.0.0.1:24231. Throws Error.
  std::string listen(const std::string& address, const HttpServer::Handler& handler) {
    located_at(port_at_, [&] { server_.emplace(address, static_cast<uint16_t>(port_), handler); });
    return server_->endpoint();
  }

 private:
  int64_t port_ = 0;
  Location port_at_;
  std::optional<HttpServer> server_;
};

}  // namespace lagline
