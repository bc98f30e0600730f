#include "pipeline/plugin/filter.h"
#include "plugins/shared/record_metrics.h"

namespace lagline {
namespace {

struct PrometheusFilter final : Filter, RecordMetrics {
  static void describe(Schema<PrometheusFilter>& s) {
    s.summary("Feeds metrics from records, and passes them on. The prometheus source serves the metrics.");
    s.include_base<RecordMetrics>();
  }

  void apply(Batch& batch, Batch& /*rejected*/, Reporter& /*reporter*/) const override { measure(batch); }
};

const Register<PrometheusFilter> registered{"prometheus"};

}  // namespace
}  // namespace lagline
