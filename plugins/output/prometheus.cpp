#include "pipeline/plugin/output.h"
#include "plugins/shared/record_metrics.h"

namespace lagline {
namespace {

struct PrometheusOutput final : Output, RecordMetrics {
  static void describe(Schema<PrometheusOutput>& s) {
    s.summary("Feeds metrics from records, as the filter does, and keeps nothing else of them.");
    s.include_base<RecordMetrics>();
  }

  void write(Batch& batch, Transaction& /*transaction*/) const override { measure(batch); }
};

const Register<PrometheusOutput> registered{"prometheus"};

}  // namespace
}  // namespace lagline
