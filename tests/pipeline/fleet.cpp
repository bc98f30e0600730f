#include "tests/pipeline/fleet.h"

#include "formats/time/iso8601.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/plugin/source.h"
#include "pipeline/status/path_monitor.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

Fleet* running_fleet = nullptr;

struct LinkSource final : Source {
  static void describe(Schema<LinkSource>& /*schema*/) {}

  void configure(const Setup& setup) {
    node = &running_fleet->node(setup.components().path_settings.node_name);
    reporter = &setup.reporter();
    senders = &setup.components().path_monitor->senders();
    senders->add_source(setup);
  }
  void start(Emitter& emitter) override {
    node->receive = [this, &emitter](const std::string& report, const Batch& sent) {
      RunReader runs = senders->note_report(*reporter, SenderReport::decode(report));
      Batch batch(sent.tag);
      for (const Record& record : sent.records) {
        batch.add_copy(record.time, record.object()).trail = runs.take(1).trail.copy_to(batch.arena());
      }
      emitter.emit(std::move(batch));
      emitter.sync();
    };
  }
  Duration poll() override { return kSleepUntilWoken; }

  Node* node = nullptr;
  Reporter* reporter = nullptr;
  SenderTable* senders = nullptr;
};
const Register<LinkSource> link_source_registered{"link"};

struct LinkOutput final : BufferedOutput, Service {
  std::string to;

  static void describe(Schema<LinkOutput>& s) {
    s.option("to", &LinkOutput::to);
    describe_buffer(s);
  }
  void configure(const Setup& setup) {
    node = &running_fleet->node(setup.components().path_settings.node_name);
    reporter = &setup.reporter();
    monitor = setup.components().path_monitor;
    configure_buffer(setup, to, {.chunk_keys = {"tag"}});
    setup.add_service(*this);
  }

  void send(Chunk& chunk) override {
    if (!can_reach()) fail("cannot reach {}", to);
    chunk.for_each_batch([&](const Batch& batch) { pass_on(batch); });
  }
  void start(TaskContext& /*context*/) override {}
  Duration poll() override {
    if (node->clock.uptime() < next_heartbeat) return kSleepUntilWoken;
    next_heartbeat = node->clock.uptime() + 1s;
    if (can_reach()) pass_on(Batch("heartbeat"));
    return kSleepUntilWoken;
  }

  [[nodiscard]] bool can_reach() const {
    return !node->is_cut_off && running_fleet->node(to).state == Node::State::Running;
  }
  void pass_on(const Batch& batch) const {
    Node& receiver = running_fleet->node(to);
    SenderReport report = *monitor->report_for(*reporter);
    report.heartbeat_interval = 1s;
    report.clock_offset = receiver.clock.now() - node->clock.now() - 2ms;
    add_runs(report.runs, batch, node->clock.now());
    receiver.receive(report.encode(), batch);
  }

  Node* node = nullptr;
  Reporter* reporter = nullptr;
  PathMonitor* monitor = nullptr;
  Duration next_heartbeat{0};
};
const Register<LinkOutput> link_output_registered{"link"};

struct DestinationOutput final : BufferedOutput {
  static void describe(Schema<DestinationOutput>& s) { describe_buffer(s); }
  void configure(const Setup& setup) { configure_buffer(setup, ""); }

  void send(Chunk& chunk) override {
    std::vector<int64_t> numbers;
    chunk.for_each_batch([&](const Batch& batch) {
      for (const Record& record : batch.records) numbers.push_back(record.find("n")->as_integer());
    });
    running_fleet->deliver(numbers);
  }
};
const Register<DestinationOutput> destination_registered{"destination"};

constexpr std::string_view kTailSource = R"(
    @type tail
    path $DIR/*.log
    read_from_head true
    refresh_interval 1s
    tag app
    format json)";

}  // namespace

Fleet::Fleet(uint64_t seed) : random(seed) {
  running_fleet = this;
  late_after = between(9s, 13s) / 1s * 1s;
  longest_pause = between(1s, 4s);
  add_node("central", "@type link", "@type destination\n@id search");
  add_node("agg", "@type link", "@type link\nto central");
  for (const char* name : {"web-1", "web-2", "web-3"}) add_node(name, kTailSource, "@type link\nto agg");
}

void Fleet::add_node(const std::string& name, std::string_view source, std::string_view output) {
  Node& added = node(name);
  added.clock.set(added.clock.now() + (random() % 2 == 0 ? between(-10min, 10min) : 0s));
  added.flush_interval = between(1s, 4s) / 1s * 1s;
  added.config = fmt::format(R"(
    <system>
      root_dir $DIR/state
      threads 0
      node_name {}
      late_after {}s
    </system>
    <source>
      {}
    </source>
    <match app>
      {}
      <buffer>
        flush_interval {}s
        chunk_limit_records 8
        retry_max_interval 4s
        retry_randomize false
      </buffer>
    </match>)",
                             name, late_after / 1s, source, output, added.flush_interval / 1s);
  added.dir.write("app.log", "");
  added.start(added.config);
}

void Fleet::set_state(const std::string& name, Node::State state) {
  Node& changed = node(name);
  const Node::State before = std::exchange(changed.state, state);
  if (state == Node::State::Killed) changed.crash();
  if (state == Node::State::Frozen) changed.frozen_since = changed.clock.now();
  if (before == Node::State::Killed) changed.start(changed.config);
  if (before == Node::State::Frozen)
    changed.components().downtime.note_freeze({changed.frozen_since, changed.clock.now()});
}

void Fleet::run_until(Duration end) {
  for (end_ = end; elapsed < end_;) step();
}

void Fleet::step() {
  elapsed += kStep;
  for (auto& [name, each] : nodes_) each.clock.advance(kStep);
  // The aggregator's first report makes it known, and its second that it has senders.
  for (const char* name : {"web-1", "web-2", "web-3"}) {
    if (elapsed > 2s && elapsed >= next_burst_[name]) write_lines(name);
  }
  std::vector<std::string> order{"web-1", "web-2", "web-3", "agg"};
  std::ranges::shuffle(order, random);
  // Last, since its send may last for further steps.
  order.emplace_back("central");
  for (const std::string& name : order) {
    if (node(name).state == Node::State::Running) node(name).settle();
  }

  const std::optional<Duration> behind =
      node("central").state == Node::State::Running ? incompleteness() : std::nullopt;
  if (behind && !undelivered_.empty() && overclaim.empty() && undelivered_.begin()->second < elapsed - *behind) {
    overclaim = fmt::format("at {} ms, complete_until is {} ms, but a line of {} ms is missing", to_millis(elapsed),
                            to_millis(elapsed - *behind), to_millis(undelivered_.begin()->second));
  }
  if (after_step) after_step();
}

void Fleet::write_lines(const std::string& name) {
  Node& host = node(name);
  const Duration pause = between(0s, longest_pause);
  next_burst_[name] = elapsed + pause;
  const Duration delay = host.lines == Node::Lines::Late ? between(2 * late_after, 10min) : between(0s, 1s);
  std::string text;
  for (int64_t left = 3 + 3 * pause / 1s; left > 0; --left) {
    const bool can_arrive = host.lines == Node::Lines::Good || host.lines == Node::Lines::Late;
    if (can_arrive) undelivered_[lines_written_] = elapsed;
    text += fmt::format(R"({}"time":"{}","n":{}}})", host.lines == Node::Lines::Unparsable ? "" : "{",
                        to_iso8601(host.clock.now() - delay), lines_written_++);
    text += '\n';
  }
  const bool is_unreadable = host.lines == Node::Lines::Unreadable;
  if (is_unreadable && !std::filesystem::exists(host.dir / "utf16.log")) host.dir.write("utf16.log", "\xFF\xFE");
  if (!is_unreadable) std::filesystem::remove(host.dir / "utf16.log");
  host.dir.append(is_unreadable ? "utf16.log" : "app.log", text);
}

void Fleet::deliver(const std::vector<int64_t>& numbers) {
  if (destination == Destination::Down) fail("it does not answer");
  if (destination == Destination::Refusing) throw Refused("it answered 401");
  for (const Duration end = elapsed + 5s; destination == Destination::Slow && elapsed < std::min(end, end_);) step();
  for (const int64_t number : numbers) undelivered_.erase(number);
}

Lines Fleet::incidents(bool only_open) {
  const IncidentLog& log = node("central").components().path_monitor->incidents();
  std::vector<Incident> all = log.open();
  if (!only_open) std::ranges::move(log.closed(SIZE_MAX), std::back_inserter(all));
  Lines lines;
  for (const Incident& each : all) {
    lines.push_back(fmt::format("{} {} {}", each.finding.subject, name_of(each.finding.status), each.finding.cause));
  }
  std::ranges::sort(lines);
  return lines;
}

std::optional<Duration> Fleet::incompleteness() {
  Node& central = node("central");
  const Instant until =
      central.components().path_monitor->report_for(*central.components().routes.at(0).output)->complete_until;
  return until != Instant() ? std::optional(central.clock.now() - until) : std::nullopt;
}

}  // namespace lagline::test
