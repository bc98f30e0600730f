#include "tests/support/rig.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/context/handover.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/engine.h"
#include "pipeline/status/snapshot.h"

namespace lagline::test {
namespace {

struct Event {
  Instant time;
  std::string tag;
  std::string json;
};

/// What passes between a rig and its two plugins. One rig at a time may use them.
struct Exchange {
  std::mutex mutex;
  std::deque<std::pair<Batch, Transaction>> to_feed;
  std::vector<Event> captured;
  std::string printed;
  std::string log;
} exchange;

struct Feed final : Source {
  static void describe(Schema<Feed>& /*schema*/) {}

  void start(Emitter& given) override { emitter = &given; }
  Duration poll() override {
    if (exchange.to_feed.empty()) return kSleepUntilWoken;
    auto [batch, progress] = std::move(exchange.to_feed.front());
    exchange.to_feed.pop_front();
    emitter->emit(std::move(batch), std::move(progress));
    return kPollAgain;
  }

  Emitter* emitter = nullptr;
};

struct Capture final : Output {
  static void describe(Schema<Capture>& /*schema*/) {}

  void write(Batch& batch, Transaction& transaction) const override {
    std::vector<Event> events;
    for (const Record& record : batch.records) events.push_back({record.time, batch.tag, to_json(record.object())});
    transaction.before_commit(
        [events = std::move(events)] {
          const std::lock_guard lock(exchange.mutex);
          exchange.captured.insert(exchange.captured.end(), events.begin(), events.end());
        },
        0);
  }
};

const Register<Feed> feed_registered{"feed"};
const Register<Capture> capture_registered{"capture"};

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace

struct Rig::State {
  Handover handover;
  std::unique_ptr<Topology> topology;
  std::unique_ptr<Engine> engine;
  bool is_settling = false;

  void load(Rig& rig, std::string_view config) {
    engine.reset();
    is_settling = false;
    std::string text(config);
    if (text.find("<system>") == std::string::npos)
      text += R"(
      <system>
        root_dir $DIR/state
        threads 0
      </system>
    )";
    const Host host{rig.clock, *rig.disk,
                    [&rig](std::string_view output, const std::function<bool()>& /*give_up*/) {
                      // A copy, since it may replace itself.
                      if (const auto action = rig.while_printing) action();
                      const std::lock_guard lock(exchange.mutex);
                      exchange.printed += output;
                      return output.size();
                    },
                    handover};
    const ConfigFile file{rig.dir / "test.conf", replace_all(text, "$DIR", rig.dir.path().native())};
    topology.reset();
    topology = std::make_unique<Topology>(load_config(file, rig.clock), host);
  }
};

Rig::Rig() : state_(std::make_unique<State>()) {
  exchange.to_feed.clear();
  exchange.captured.clear();
  exchange.printed.clear();
  exchange.log.clear();
  log_to([](std::string_view line) {
    const std::lock_guard lock(exchange.mutex);
    exchange.log.append(line).append("\n");
  });
}

Rig::~Rig() { crash(); }

std::string Rig::errors_in(std::string_view config) {
  return replace_all(error_of([&] { state_->load(*this, config); }), dir / "", "");
}

void Rig::start(std::string_view config) {
  state_->load(*this, config);
  state_->engine = std::make_unique<Engine>(*state_->topology);
  settle();
}

void Rig::settle() {
  const bool is_nested = std::exchange(state_->is_settling, true);
  state_->engine->settle();
  state_->is_settling = is_nested;
  if (is_nested || state_->engine->is_disk_failing()) return;
  if (const Lines errors = state_->engine->counter_errors(); !errors.empty()) FAIL_CHECK(errors.front());
}

void Rig::pass(Duration time) {
  clock.advance(time);
  settle();
}

void Rig::stop() {
  state_->engine->stop();
  CHECK(state_->engine->counter_errors() == Lines{});
  crash();
}

void Rig::reload(std::string_view config) {
  state_->handover.forget_successors();
  state_->handover.begin();
  stop();
  start(config);
  state_->handover.end();
}

void Rig::flush() {
  state_->engine->request_flush();
  settle();
}

void Rig::crash() {
  state_->engine.reset();
  state_->topology.reset();
}

void Rig::run_once(std::string_view config) {
  state_->load(*this, config);
  state_->engine = std::make_unique<Engine>(*state_->topology);
  state_->engine->run_once();
  CHECK(state_->engine->counter_errors() == Lines{});
}

void Rig::feed(std::string_view tag, const Lines& records, std::function<void()> on_commit) {
  auto& [batch, progress] = exchange.to_feed.emplace_back(Batch(std::string(tag)), Transaction());
  if (on_commit) progress.after_commit(std::move(on_commit));
  for (const std::string& json : records) batch.add(clock.now(), parse_json(json, batch.arena()));
  settle();
}

Lines Rig::take_records() {
  Lines lines;
  for (Event& event : std::exchange(exchange.captured, {})) lines.push_back(std::move(event.json));
  return lines;
}

Lines Rig::take_events() {
  Lines lines;
  for (const Event& event : std::exchange(exchange.captured, {})) {
    lines.push_back(fmt::format("{} {} {}", to_iso8601(event.time), event.tag, event.json));
  }
  return lines;
}

std::string Rig::take_printed() { return std::exchange(exchange.printed, {}); }
std::string Rig::take_log() const { return replace_all(std::exchange(exchange.log, {}), dir.path().native(), "$DIR"); }
ComponentRegistry& Rig::components() { return state_->topology->components(); }
std::string Rig::status() { return status_json(state_->topology->components(), clock.now()); }
std::string Rig::metrics() { return state_->topology->metrics().scrape(); }

double Rig::metric(const Lines& parts) {
  double sum = 0;
  for (const std::string& line : split_lines(metrics())) {
    const auto holds = [&](const std::string& part) { return line.find(part) != std::string::npos; };
    if (!line.starts_with('#') && std::ranges::all_of(parts, holds))
      sum += *parse_real(line.substr(line.rfind(' ') + 1));
  }
  return sum;
}

}  // namespace lagline::test
