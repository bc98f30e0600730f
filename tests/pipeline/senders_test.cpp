// What a daemon makes of its senders' reports, and of senders that make none.

#include <random>

#include "tests/pipeline/path_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

struct Aggregator : PathRig {
  Aggregator() { start(std::string(kConfig)); }

  void report(SenderReport report, Duration clock_ahead = 0s) {
    report.sent = clock.now() + clock_ahead;
    report.clock_offset = -clock_ahead;
    report.heartbeat_interval = 1s;
    report.serial = ++serial;
    if (report.complete_until == Instant()) report.complete_until = report.sent - 3s;
    monitor().senders().note_report(source(), SenderReport::decode(report.encode()));
  }
  void message(std::string_view name, const std::shared_ptr<void>& connection = nullptr) {
    monitor().senders().note_message(source(), name, {.count = 1}, connection);
  }
  const Reporter& source() { return components().task_stats.front().reporter; }

  static constexpr std::string_view kConfig = R"(
    <source>
      @type forward
      bind 127.0.0.1
      port 0
    </source>
    <match>
      @type null
    </match>
  )";
  uint64_t serial = 0;
};

TEST_CASE_FIXTURE(Aggregator, "a silent lagline holds complete_until back, through a restart, until it is forgotten") {
  report({.name = "web-1"}, 1h);
  report({.name = "web-2", .is_goodbye = true});
  wait(31s);
  CHECK(open_incidents() == Lines{"1 web-1 silent "});
  CHECK(incompleteness() == 34s);
  crash();
  start(std::string(kConfig));
  CHECK(field("$.senders[0].status") == "silent");
  CHECK(incompleteness() == 34s);
  for (int hour = 0; hour < 24; ++hour) pass(1h);
  CHECK(field("$.incidents[0].ending") == "forgotten");
  CHECK(incompleteness() < 1s);
}

TEST_CASE_FIXTURE(Aggregator, "neither a failed start nor one without sources forgets a silent sender") {
  report({.name = "web-1"});
  wait(31s);
  stop();
  CHECK(error_of([&] {
          start("<source>\n@type tail\npath $DIR/a\npos_file /dev/null/a\ntag a\nformat none\n</source>");
        }) != "no error");
  start(std::string(kConfig) + "<system>\nroot_dir $DIR/state\nwithout_source true\n</system>");
  wait(2s);
  stop();
  start(std::string(kConfig));
  CHECK(open_incidents() == Lines{"1 web-1 silent "});
  CHECK(incompleteness() == 36s);
}

TEST_CASE_FIXTURE(Aggregator,
                  "an output that was renamed upstream is no silence, and a goodbye closes what was reported") {
  report({.name = "web-1", .link = 1, .run = 1});
  SenderReport renamed{.name = "web-1", .link = 2, .run = 2, .trouble_count = 1};
  renamed.troubles.push_back({5, false, {.status = Status::Dropping, .subject = "tail", .cause = "bad_time"}});
  wait(40s, [&] { report(renamed); });
  CHECK(open_incidents() == Lines{"1 web-1 dropping bad_time"});
  CHECK(incompleteness() == 4s);
  renamed.is_goodbye = true;
  report(renamed);
  wait(1min);
  CHECK(open_incidents() == Lines{});
}

TEST_CASE_FIXTURE(Aggregator, "nobody is silent for the time in which this daemon was frozen") {
  report({.name = "web-1"});
  wait(1s);
  components().downtime.note_freeze({clock.now(), clock.now() + 5min});
  pass(5min);
  wait(28s);
  CHECK(open_incidents() == Lines{});
  wait(3s);
  CHECK(open_incidents() == Lines{"1 web-1 silent "});
}

TEST_CASE_FIXTURE(Aggregator, "another sender is silent only once it breaks a long, steady rhythm") {
  std::shared_ptr<void> connection = std::make_shared<bool>();
  wait(1min, [&] { message("short-lived"); });
  wait(5min, [&] {
    message("steady");
    message("nightly job", connection);
    message("idle fluentd");
  });
  connection.reset();
  wait(1min, [&] { monitor().senders().note_heartbeat(source(), "idle fluentd"); });
  CHECK(open_incidents() == Lines{"1 steady silent "});
  message("steady");
  wait(1s);
  CHECK(open_incidents() == Lines{});
}

TEST_CASE("senders that come at random times hardly ever break their rhythm") {
  std::mt19937_64 random(1);
  int broken = 0;
  for (int sender = 0; sender < 1000; ++sender) {
    std::exponential_distribution<double> seconds(1.0 / (1 + sender % 120));
    Rhythm rhythm;
    for (int i = 0; i < 1000; ++i) {
      const auto pause = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds(random)));
      const bool breaks_it = pause > rhythm.limit(30s).value_or(Duration::max());
      broken += breaks_it ? 1 : 0;
      rhythm.note_pause(pause, breaks_it);
    }
  }
  CHECK(broken <= 5);
}

TEST_CASE_FIXTURE(Aggregator,
                  "too many senders leave the incidents and the metrics bounded, and claim no completeness") {
  for (size_t i = 0; i <= SenderTable::kMaxSenders; ++i) report({.name = fmt::format("host-{}", i)});
  pass(1s);
  CHECK(open_incidents().at(0).ends_with("unmeasured too_many_senders"));
  CHECK(metric({"lagline_complete_until_seconds"}) == 0);
  pass(1min);
  CHECK(open_incidents().size() <= IncidentLog::kMaxOpen / 2 + 1);
  CHECK(metric({"lagline_senders", "silent"}) == SenderTable::kMaxSenders);
  CHECK(split_lines(metrics()).size() < 2200);
}

TEST_CASE("a report with many runs fits a message's options, and dates no record later than it was read") {
  std::mt19937_64 random(1);
  const Instant now = at("2021-01-01T00:00:00Z");
  SenderReport sent{.name = "web-1", .sent = now};
  std::vector<Instant> reads;
  for (int i = 0; i < 50'000; ++i) {
    Trail trail(reads.emplace_back(now - Duration(random() % 1'000'000'000'000)));
    for (uint64_t tier = random() % 9; tier > 0; --tier) trail = trail.continued(0s, now);
    sent.runs.push_back({1, false, trail});
  }
  const std::string bytes = sent.encode();
  CHECK(bytes.size() < 40'000);
  RunReader runs(SenderReport::decode(bytes).runs, 1min, now + 1min);
  CHECK(std::ranges::all_of(reads, [&](Instant read) { return runs.take(1).trail.first_read() <= read + 1min; }));
}

TEST_CASE_FIXTURE(Aggregator, "a damaged report is refused or taken, and nothing else happens") {
  SenderReport good{.name = "web-1", .sent = clock.now(), .waiting = Backlog{"buffer of forward"}, .trouble_count = 1};
  good.troubles.push_back({7, false, {.status = Status::Stalled, .subject = "tail", .reason = "It waits."}});
  good.runs.push_back({3, false, Trail(clock.now())});
  std::mt19937_64 random(1);
  int refused = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string bytes = good.encode();
    for (uint64_t edits = 1 + random() % 3; edits > 0; --edits)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    const auto take = [&] { monitor().senders().note_report(source(), SenderReport::decode(bytes)).take(5); };
    refused += error_of(take) != "no error" ? 1 : 0;
  }
  pass(10s);
  CHECK(refused > 100);
  CHECK(field("$.senders[0].is_lagline") == "true");
}

}  // namespace
}  // namespace lagline::test
