#include "pipeline/os/waker.h"
#include "pipeline/plugin/source.h"
#include "pipeline/status/path_monitor.h"

namespace lagline {
namespace {

struct Incidents final : Source {
  std::string tag;

  static void describe(Schema<Incidents>& s) {
    s.summary("Emits a record when an incident opens, and another when it closes. See incidents.md.");
    s.option("tag", &Incidents::tag).defaults_to("incidents").help("Tag of the records.");
  }

  void configure(const Setup& setup) {
    log_ = &setup.components().path_monitor->incidents();
    settings_ = &setup.components().path_settings;
    clock_ = &setup.clock();
    key_ = "announced/" + setup.state_name(tag);
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    log_->subscribe([&waker = emitter.waker()] { waker.wake(); });
    const std::optional<std::string> saved = emitter.store().get(key_);
    if (saved) attempt([&] { announced_ = ByteReader(*saved).varint(); });
  }

  Duration poll() override {
    const auto [events, last_number] = log_->events(announced_);
    if (std::exchange(announced_, last_number) == last_number) return kSleepUntilWoken;
    Batch batch(tag);
    for (const IncidentLog::Event& event : events) {
      Record& record = batch.add(clock_->now());
      record.append("event", Value::text(event.incident.until ? "closed" : "opened"));
      record.set_text("node_name", settings_->node_name);
      event.incident.write_to(record);
    }
    ByteWriter position;
    position.varint(*announced_);
    Transaction progress;
    progress.put(key_, position.str());
    emitter_->emit(std::move(batch), std::move(progress));
    return kPollAgain;
  }

  void drain() override { poll(); }
  [[nodiscard]] std::vector<std::string> tags() const override { return {tag}; }

 private:
  IncidentLog* log_ = nullptr;
  const PathSettings* settings_ = nullptr;
  const Clock* clock_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::string key_;
  std::optional<uint64_t> announced_;  // the last event; nothing at first, when only open incidents are news
};

const Register<Incidents> registered{"incidents"};

}  // namespace
}  // namespace lagline
