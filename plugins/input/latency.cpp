#include "pipeline/latency/monitor.h"
#include "pipeline/status/path_monitor.h"
#include "pipeline/stream/query_source.h"

namespace lagline {
namespace {

struct Latency final : QuerySource {
  MonitorOptions options;

  static void describe(Schema<Latency>& s) {
    s.summary("Reports, for each window and group, how late a stream's records are and which hop made them late.");
    s.include<Consumer>(&Latency::consumer_);
    s.include(&Latency::options);
  }

  void configure(const Setup& setup) {
    options.configure(setup);
    consumer_.measure_hops();
    const Parameter* id = find_system_parameter(setup.section(), "@id");
    const std::string name = id != nullptr ? id->value : options.tag;
    setup.claim("the monitor name " + name, "give each its own tag or @id");
    auto monitor =
        std::make_unique<Monitor>(options, name, consumer_, setup.components().path_monitor->incidents(), setup);
    monitor_ = monitor.get();
    setup.components().monitors.push_back(monitor_);
    setup.metrics().add([&source = *monitor](MetricWriter& out) { source.collect(out); });
    define(std::move(monitor), setup, options.tag);
  }

  void start(Emitter& emitter) override {
    if (auto broadcast = consumer_.open_broadcast(emitter)) monitor_->share_through(std::move(broadcast));
    QuerySource::start(emitter);
  }

  void stop() override {
    monitor_->await_receipts();
    QuerySource::stop();
    monitor_->stop_sharing();
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return {options.tag}; }

 private:
  Monitor* monitor_ = nullptr;
};

const Register<Latency> registered{"latency"};

}  // namespace
}  // namespace lagline
