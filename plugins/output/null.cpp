#include "pipeline/buffer/buffered_output.h"

namespace lagline {
namespace {

struct Null final : OptionallyBufferedOutput {
  static void describe(Schema<Null>& s) {
    s.summary("Discards records. They count as delivered.");
    s.from_fluentd();
    describe_buffer(s);
  }

  void configure(const Setup& setup) { configure_buffer_if_given(setup, "", {.chunk_keys = {"tag"}}); }

  void deliver(Batch& /*batch*/, Transaction& /*transaction*/) const override {}
};

const Register<Null> registered{"null"};

}  // namespace
}  // namespace lagline
