#include "pipeline/plugin/source.h"

namespace lagline {
namespace {

/// It is in fluentd's stock configs and carries no records, so it must not stand in the way of a move.
struct DebugAgent final : Source {
  static void describe(Schema<DebugAgent>& s) {
    s.summary("fluentd's Ruby debugger. lagline warns of it, and opens no port.");
    s.from_fluentd();
  }

  static void configure(const Setup& setup) {
    setup.warn(setup.section().at, "debug_agent has no effect, since there is no Ruby to debug; try lagline status");
  }

  void start(Emitter& /*emitter*/) override {}
  Duration poll() override { return kSleepUntilWoken; }
  [[nodiscard]] std::vector<std::string> tags() const override { return {}; }
};

const Register<DebugAgent> registered{"debug_agent"};

}  // namespace
}  // namespace lagline
