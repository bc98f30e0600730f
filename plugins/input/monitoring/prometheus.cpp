#include "pipeline/net/http_server.h"
#include "pipeline/plugin/source.h"

namespace lagline {
namespace {

struct Prometheus final : Source {
  std::string bind;
  int64_t port = 0;
  std::string metrics_path;
  std::string aggregated_metrics_path;

  static void describe(Schema<Prometheus>& s) {
    s.summary("Serves the daemon's metrics to Prometheus.");
    s.from_fluentd();
    s.option("bind", &Prometheus::bind).defaults_to("127.0.0.1").help("Address to listen on.");
    s.option("port", &Prometheus::port)
        .defaults_to("24231")
        .at_least("0")
        .at_most("65535")
        .help("Port to listen on. With 0 the system picks one, and the log names it.");
    s.option("metrics_path", &Prometheus::metrics_path).defaults_to("/metrics").help("Path of the metrics.");
    s.option("aggregated_metrics_path", &Prometheus::aggregated_metrics_path)
        .defaults_to("/aggregated_metrics")
        .help("A second path for the same metrics, since one process does all the work.");
    s.refuse("transport", "it serves plain HTTP only");
    s.refuse("ssl", "it serves plain HTTP only");
  }

  void configure(const Setup& setup) {
    metrics_ = &setup.metrics();
    reporter_ = &setup.reporter();
    port_at_ = setup.where("port");
  }

  void start(Emitter& /*emitter*/) override {
    const auto handler = [this](const HttpRequest& request) { return answer(request); };
    located_at(port_at_, [&] { server_.emplace(bind, static_cast<uint16_t>(port), handler); });
    reporter_->log(LogLevel::Info, "metrics are at http://{}{}", server_->endpoint(), metrics_path);
  }

  // Only by the first poll has every other plugin started, and so has figures to give.
  Duration poll() override {
    server_->start();
    return kSleepUntilWoken;
  }

  void stop() override { server_.reset(); }

 private:
  [[nodiscard]] HttpResponse answer(const HttpRequest& request) const {
    if (request.path != metrics_path && request.path != aggregated_metrics_path) {
      return {404, fmt::format("The metrics are at {}\n", metrics_path)};
    }
    if (request.method != "GET" && request.method != "HEAD") return {405, "Use GET\n"};
    return {200, metrics_->scrape(), "text/plain; version=0.0.4; charset=utf-8"};
  }

  const Metrics* metrics_ = nullptr;
  Reporter* reporter_ = nullptr;
  Location port_at_;
  std::optional<HttpServer> server_;
};

const Register<Prometheus> registered{"prometheus"};

}  // namespace
}  // namespace lagline
