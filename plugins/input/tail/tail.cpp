#include "pipeline/plugin/source.h"
#include "plugins/input/tail/follower.h"

namespace lagline::tail {
namespace {

class Tail final : public Source, public TailGauge {
 public:
  static void describe(Schema<Tail>& s) {
    s.summary("Follows files through rotations and restarts, and parses each line once. See tail.md.");
    s.from_fluentd();
    s.include(&Tail::options_);
  }

  void configure(const Setup& setup) {
    options_.configure(setup);
    reporter_ = &setup.reporter();
    clock_ = &setup.clock();
    setup.metrics().add([this](MetricWriter& out) { gauge_.collect(reporter_->id(), out); });
  }

  void start(Emitter& emitter) override { follower_.emplace(options_, emitter, gauge_, *reporter_, *clock_).start(); }
  Duration poll() override { return follower_->poll(); }
  [[nodiscard]] int wake_descriptor() const override { return follower_->wake_descriptor(); }
  void drain() override { follower_->drain(); }
  void stop() override { follower_->stop(); }
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override { return gauge_.backlog(now); }

  [[nodiscard]] TailFigures figures() const override {
    TailFigures figures = gauge_.figures();
    Reporter::Counts counts = reporter_->counts();
    figures.rotated = counts.events["rotation"] + counts.events["truncation"];
    return figures;
  }

  [[nodiscard]] std::vector<std::string> tags() const override {
    if (options_.tag.find('*') != std::string::npos) return {};
    return {options_.tag};
  }

 private:
  Options options_;
  Reporter* reporter_ = nullptr;
  const Clock* clock_ = nullptr;
  UnreadGauge gauge_;
  std::optional<Follower> follower_;
};

const Register<Tail> registered{"tail"};

}  // namespace
}  // namespace lagline::tail
