#include "pipeline/context/component_registry.h"
#include "pipeline/plugin/source.h"
#include "plugins/input/tail/follower.h"
#include "plugins/input/tail/sample_lines.h"
#include "plugins/input/tail/spool.h"
#include "plugins/input/tail/state_assigner.h"

namespace lagline::tail {
namespace {

class Tail final : public Source, public TailStatsProvider, public SampleReader {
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
    components_ = &setup.components();
    setup.metrics().add([this](MetricWriter& out) { gauge_.collect(reporter_->id(), out); });
  }

  void start(Emitter& emitter) override {
    if (!assigned_state_) assign_states(emitter);
    follower_.emplace(options_, emitter, gauge_, *reporter_, *clock_)
        .start(*std::exchange(assigned_state_, std::nullopt));
  }
  Duration poll() override { return follower_->poll(); }
  [[nodiscard]] int wake_descriptor() const override { return follower_->wake_descriptor(); }
  [[nodiscard]] bool has_more_in(std::string_view file) override { return follower_->has_more_in(file); }
  void drain() override { follower_->drain(); }
  void stop() override { follower_->stop(); }
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override { return gauge_.backlog(now); }

  void read_sample(const Sample& sample, Emitter& emitter) override {
    read_sample_lines(sample, options_, *reporter_, *clock_, emitter);
  }

  [[nodiscard]] TailStats figures() const override {
    TailStats figures = gauge_.figures();
    Reporter::Counts counts = reporter_->counts();
    figures.rotated = counts.events["rotation"] + counts.events["truncation"];
    return figures;
  }

  [[nodiscard]] std::vector<std::string> tags() const override {
    if (options_.tag.find('*') != std::string::npos) return Source::tags();
    return {options_.tag};
  }

 private:
  /// The first tail source to start does this for all of them. Sources start one at a time.
  void assign_states(Emitter& emitter) const {
    std::vector<const Tail*> tails;
    std::vector<ConfiguredTail> configured_tails;
    for (const TaskStats& stats : components_->task_stats) {
      const auto* tail = dynamic_cast<const Tail*>(&stats.task);
      if (tail == nullptr) continue;
      tails.push_back(tail);
      configured_tails.push_back({tail->options_, *tail->reporter_});
    }
    remove_unused_spool_files(emitter.store());
    Transaction changes;
    std::vector<SavedState> states = assign_saved_states(emitter.store(), configured_tails, changes);
    emitter.save(std::move(changes));
    for (size_t index = 0; index < tails.size(); ++index) tails[index]->assigned_state_ = std::move(states[index]);
  }

  Options options_;
  Reporter* reporter_ = nullptr;
  const Clock* clock_ = nullptr;
  const ComponentRegistry* components_ = nullptr;
  mutable std::optional<SavedState> assigned_state_;  // until it starts
  UnreadGauge gauge_;
  std::optional<Follower> follower_;
};

const Register<Tail> registered{"tail"};

}  // namespace
}  // namespace lagline::tail
