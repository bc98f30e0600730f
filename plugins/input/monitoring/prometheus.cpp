#include "plugins/shared/serving_source.h"

namespace lagline {
namespace {

struct Prometheus final : ServingSource {
  std::string bind;
  std::string metrics_path;
  std::string aggregated_metrics_path;

  static void describe(Schema<Prometheus>& s) {
    s.summary("Serves the daemon's metrics to Prometheus.");
    s.from_fluentd();
    s.option("bind", &Prometheus::bind).defaults_to("127.0.0.1").help("Address to listen on.");
    describe_port(s, "24231");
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
    configure_port(setup);
  }

  void start(Emitter& /*emitter*/) override {
    const auto handler = [this](const HttpRequest& request) { return answer(request); };
    const std::string endpoint = listen(bind, handler);
    reporter_->log(LogLevel::Info, "metrics are at http://{}{}", endpoint, metrics_path);
  }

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
};

const Register<Prometheus> registered{"prometheus"};

}  // namespace
}  // namespace lagline
