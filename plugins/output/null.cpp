#include "pipeline/plugin/output.h"

namespace lagline {
namespace {

struct Null final : Output {
  static void describe(Schema<Null>& s) {
    s.summary("Discards records. They count as delivered.");
    s.from_fluentd();
  }

  void write(Batch& /*batch*/, Transaction& /*transaction*/) const override {}
};

const Register<Null> registered{"null"};

}  // namespace
}  // namespace lagline
