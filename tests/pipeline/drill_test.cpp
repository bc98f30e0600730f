// Faults on a whole pipeline, from real files to the report, on an injected clock.

#include <random>

#include "formats/field_path.h"
#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kFirstHop = "event_to_aggregator";
constexpr std::string_view kSecondHop = "aggregator_to_stream";
constexpr std::string_view kThirdHop = "stream_to_query";

/// Which plugin's records go to standard output, the one place that a drill can slow down.
enum class Printer { Nobody, Tail, Consumer };

struct Row {
  Instant start;
  Instant end;
  std::string status;
  std::string blame;
  std::string cause;
  std::string reason;
  int64_t waiting_ms;
};

std::string text_at(const Value& root, std::string_view path) {
  const Value* value = FieldPath(path).find(root);
  return value != nullptr ? to_text(*value) : "";
}

class Drill : public Rig {
 public:
  explicit Drill(uint64_t seed) : random_(seed) {
    disk = &memory_disk;
    window = between(2s, 10s) / 1s * 1s;
    threshold = between(1s, 8s) / 1ms * 1ms;
    clock.advance(between(0s, 1min));
    dir.write("app.log", "");
    dir.write("audit.log", "");
  }

  Duration between(Duration least, Duration most) { return least + Duration(random_() % (most - least).count()); }

  void begin(Printer printer = Printer::Nobody, std::string_view stream_options = "", std::string_view more = "") {
    const auto output = [&](Printer which) { return printer == which ? "stdout" : "null"; };
    start(fmt::format(
        "<stream logs>\nshards {}\n</stream>\n"
        "<source>\n@type tail\npath $DIR/*.log\nread_from_head true\ntag *\n<parse>\n@type json\n</parse>\n</source>\n"
        "<filter **.app.log>\n@type record_modifier\n<record>\naggr ${{Time.now.iso8601(3)}}\n</record>\n</filter>\n"
        "<match **.app.log>\n@type stream\nstream logs\npartition_key user\n{}\n</match>\n"
        "<match **.audit.log>\n@type {}\n</match>\n"
        "<source>\n@type stream\n@id archiver\nstream logs\ntag archive\n</source>\n<match archive>\n@type "
        "{}\n</match>\n"
        "<source>\n@type latency\nstream logs\nwindow {}ms\nthreshold {}ms\n{}\n"
        "<stamp event>\nkey ts\n</stamp>\n<stamp aggregator>\nkey aggr\n</stamp>\n{}\n</source>\n"
        "<match latency>\n@type {}\n</match>\n",
        1 + random_() % 4, stream_options, output(Printer::Tail), output(Printer::Consumer), window / 1ms,
        threshold / 1ms, random_() % 2 == 0 ? "group_by service" : "", more, report_output));
  }

  /// Lets the application log for a while, in bursts of random size and at random times.
  void run(Duration time) {
    for (const Instant end = clock.now() + time; clock.now() < end;) {
      clock.advance(between(1ms, std::min(window, threshold) / 2));
      if (writing) write(1 + random_() % 12);
      settle();
    }
  }

  void write(uint64_t count) {
    std::string lines;
    for (uint64_t i = 0; i < count; ++i) {
      const Instant happened = clock.now() - application_delay - between(0s, threshold / 4);
      lines += fmt::format(R"({{"ts":"{}","service":"s{}","user":{}}})", to_iso8601(happened), i % 2, random_() % 99);
      lines += '\n';
    }
    dir.append(log_name, lines);
    dir.append("audit.log", "{}\n");
  }

  /// The next write to standard output takes `time`.
  void block_printing(Duration time, const std::function<void()>& at_the_end = {}) {
    bool done = false;
    while_printing = [&] {
      if (std::exchange(done, true)) return;
      run(time);
      if (at_the_end) at_the_end();
    };
    while (!done) run(1ms);
    while_printing = {};
  }

  /// Long enough for a stall to fill two windows.
  [[nodiscard]] Duration stall_time() const { return threshold + 4 * window; }

  std::vector<Row> rows() {
    for (const std::string& json : take_records()) {
      Arena arena;
      const Value row = parse_json(json, arena);
      rows_.push_back({at(text_at(row, "window_start")), at(text_at(row, "window_end")), text_at(row, "status"),
                       text_at(row, "blame"), text_at(row, "cause"), text_at(row, "reason"),
                       std::stoll("0" + text_at(row, "$.waiting.age_ms"))});
    }
    return rows_;
  }

  std::string status_at(std::string_view path) {
    Arena arena;
    return text_at(parse_json(status(), arena), path);
  }

  MemoryDisk memory_disk;
  Duration window;
  Duration threshold;
  Duration application_delay{0};
  bool writing = true;
  std::string log_name = "app.log";
  std::string report_output = "capture";

 private:
  std::mt19937_64 random_;
  std::vector<Row> rows_;
};

/// What is wrong with a drill's rows; empty if nothing is. No row may blame another hop, before, during or after the
/// fault; and the last one to end while the fault was `felt` must have `status`.
std::string judge(Drill& drill, std::string_view status, std::string_view hop, Instant felt) {
  const Row* last = nullptr;
  const std::vector<Row> rows = drill.rows();
  for (const Row& row : rows) {
    if (!row.blame.empty() && row.blame != hop) return fmt::format("{} in {}: {}", row.status, row.blame, row.reason);
    if (row.reason.empty() != (row.status == "ok")) return row.status + " with the reason " + row.reason;
    if (row.end <= felt && row.status != "idle" && (last == nullptr || row.end >= last->end)) last = &row;
  }
  if (last == nullptr || last->status != status) return last == nullptr ? "no row" : last->status + ": " + last->reason;
  const bool recovers = rows.back().status == "ok" || rows.back().status == "idle";
  return recovers ? "" : "no recovery: " + rows.back().reason;
}

std::string recover_and_judge(Drill& drill, std::string_view status, std::string_view hop) {
  const Instant felt = drill.clock.now();
  drill.run(3 * drill.window);
  return judge(drill, status, hop, felt);
}

/// For a fault whose late records all come in the window in which it ends.
std::string judge_one_window(Drill& drill, std::string_view hop) {
  const Instant felt = drill.clock.now() + drill.window;
  drill.run(3 * drill.window);
  return judge(drill, "late", hop, felt);
}

std::string slow_application(Drill& drill) {
  // The output is busy all the time too, but keeps up, and so is not the cause.
  drill.begin(Printer::Tail);
  drill.while_printing = [&] {
    drill.pass(std::min(drill.window, drill.threshold) / 4);
    if (drill.between(0s, 1s) < 900ms) drill.write(1);
  };
  drill.run(drill.window);
  drill.application_delay = drill.between(drill.threshold, 10min);
  drill.run(3 * drill.window);
  drill.application_delay = 0s;
  drill.while_printing = {};
  return recover_and_judge(drill, "late", kFirstHop);
}

std::string unreadable_file(Drill& drill) {
  drill.begin();
  drill.run(drill.window);
  drill.dir.write(drill.log_name = "new.app.log", "\xFF\xFE");
  drill.settle();
  drill.run(drill.stall_time());
  const Instant felt = drill.clock.now();
  std::filesystem::remove(drill.dir / std::exchange(drill.log_name, "app.log"));
  drill.run(6s + 3 * drill.window);
  return judge(drill, "stalled", kFirstHop, felt);
}

std::string slow_buffer(Drill& drill) {
  const Duration interval = drill.threshold + drill.between(1s, 5s);
  drill.window = 2 * interval / 1s * 1s;
  drill.begin(Printer::Nobody, fmt::format("<buffer>\nflush_interval {}ms\n</buffer>", interval / 1ms));
  drill.run(3 * drill.window);
  drill.writing = false;
  return recover_and_judge(drill, "late", kSecondHop);
}

std::string stuck_buffer(Drill& drill) {
  drill.begin(Printer::Nobody, "<buffer>\nflush_interval 1d\n</buffer>");
  drill.run(drill.stall_time());
  drill.writing = false;
  const Instant felt = drill.clock.now();
  drill.flush();
  drill.run(3 * drill.window);
  return judge(drill, "stalled", kSecondHop, felt);
}

std::string output_that_pauses_tail(Drill& drill) {
  drill.begin(Printer::Tail);
  drill.run(drill.window);
  drill.block_printing(drill.between(2 * drill.threshold, 4 * drill.threshold));
  return judge_one_window(drill, kSecondHop);
}

std::string output_that_blocks_tail(Drill& drill) {
  drill.begin(Printer::Tail);
  drill.run(drill.window);
  drill.block_printing(drill.stall_time());
  return recover_and_judge(drill, "stalled", kSecondHop);
}

std::string full_disk(Drill& drill) {
  drill.begin();
  drill.run(drill.window);
  drill.memory_disk.changes_until_failure = 0;
  drill.run(drill.stall_time());
  drill.memory_disk.changes_until_failure = INT64_MAX;
  return recover_and_judge(drill, "stalled", kSecondHop);
}

std::string slow_consumer(Drill& drill) {
  drill.begin(Printer::Consumer);
  drill.run(drill.window);
  const Instant mended = drill.clock.now() + 4 * drill.threshold + 3 * drill.window;
  bool inside = false;
  drill.while_printing = [&] {
    if (drill.clock.now() < mended && !std::exchange(inside, true)) {
      drill.run(std::min(drill.window / 2, drill.threshold * 2));
      drill.write(1);
      inside = false;
    }
  };
  drill.run(mended - drill.clock.now());
  drill.run(3 * drill.window);
  return judge(drill, "late", kThirdHop, mended);
}

std::string blocked_consumer(Drill& drill) {
  drill.begin(Printer::Consumer);
  drill.run(drill.window);
  drill.block_printing(drill.stall_time());
  return recover_and_judge(drill, "stalled", kThirdHop);
}

/// No row can get out, so the verdict has to come from the metrics.
std::string blocked_report(Drill& drill) {
  drill.report_output = "stdout";
  drill.begin();
  drill.run(drill.window);
  double blamed = 0;
  drill.block_printing(drill.stall_time(), [&] {
    blamed = drill.metric({"lagline_window_blame", R"(status="stalled")", std::string(kThirdHop)});
  });
  return blamed > 0 ? "" : "the metrics show no stall";
}

std::string all_is_well(Drill& drill, std::string_view last_status) {
  for (const Row& row : drill.rows()) {
    if (row.status != "ok" && row.status != "idle") return row.status + ": " + row.reason;
  }
  if (drill.status_at("problems") != "[]") return drill.status_at("problems");
  return drill.rows().back().status == last_status || drill.status_at("$.monitors[0].status") == last_status
             ? ""
             : drill.rows().back().reason;
}

std::string healthy(Drill& drill) {
  drill.begin(Printer::Consumer, fmt::format("<buffer>\nflush_interval {}ms\n</buffer>", drill.threshold / 8ms));
  drill.run(3 * drill.window);
  drill.application_delay = 720h;
  drill.write(1);
  drill.application_delay = 0s;
  drill.write(12);
  drill.run(3 * drill.window);
  return all_is_well(drill, "ok");
}

std::string idle(Drill& drill) {
  drill.dir.write("old.log", "\x1F\x8B an archive");
  drill.begin();
  drill.run(drill.window);
  drill.writing = false;
  drill.dir.append("app.log", R"({"ts":"a line that is never fini)");
  drill.run(drill.stall_time());
  if (drill.metric({"oldest_waiting_age"}) + drill.metric({"consumer_lag"}) > 0) return "something seems to wait";
  return all_is_well(drill, "idle");
}

TEST_CASE("a drill delays and blocks each hop in turn, and the verdict names it") {
  using Case = std::pair<std::string_view, std::string (*)(Drill&)>;
  constexpr std::array<Case, 10> kFaults{{{"slow application", slow_application},
                                          {"unreadable file", unreadable_file},
                                          {"slow buffer", slow_buffer},
                                          {"stuck buffer", stuck_buffer},
                                          {"output that pauses tail", output_that_pauses_tail},
                                          {"output that blocks tail", output_that_blocks_tail},
                                          {"full disk", full_disk},
                                          {"slow consumer", slow_consumer},
                                          {"blocked consumer", blocked_consumer},
                                          {"blocked report", blocked_report}}};
  constexpr uint64_t kCases = 200;
  Lines wrong;
  for (uint64_t seed = 0; seed < kCases; ++seed) {
    const auto& [name, run] = kFaults[seed % kFaults.size()];
    Drill drill(seed);
    if (const std::string fault = run(drill); !fault.empty()) {
      wrong.push_back(fmt::format("seed {}, {}: {}", seed, name, fault));
    }
  }
  CHECK(wrong == Lines{});
}

TEST_CASE("a healthy or idle pipeline never raises a verdict") {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Drill drill(seed);
    CHECK((seed % 2 == 0 ? healthy(drill) : idle(drill)) == "");
  }
}

/// With round figures, for looking at the words.
struct PlainDrill : Drill {
  PlainDrill() : Drill(1) {
    window = 10s;
    threshold = 5s;
    writing = false;
    clock.set(at("2021-01-01T00:00:00Z"));
  }

  /// A line a second.
  void tick(int seconds) {
    for (int i = 0; i < seconds; ++i) {
      dir.append("app.log", fmt::format("{{\"ts\":\"{}\"}}\n", to_iso8601(clock.now())));
      settle();
      pass(1s);
    }
  }
};

TEST_CASE("a stall names the place and the cause, and the age rises; afterwards the same hop takes the blame") {
  PlainDrill drill;
  drill.begin(Printer::Tail);
  drill.tick(2);
  drill.while_printing = [&] {
    drill.tick(29);
    CHECK(drill.metric({"oldest_waiting_age_seconds", R"(plugin_id="tail")"}) == 29);
    CHECK(drill.status_at("$.problems[0]") == drill.rows().back().reason);
  };
  drill.dir.append("audit.log", "{}\n");
  drill.settle();
  drill.tick(9);

  const std::vector<Row> rows = drill.rows();
  REQUIRE(rows.size() == 4);
  CHECK(rows[1].waiting_ms == 18'000);
  CHECK(rows[2].waiting_ms == 28'000);
  CHECK(rows[2].reason == fmt::format("952 B in file {} have waited 28.0 s and none has left it, because output stdout "
                                      "is blocked and pushes back.",
                                      drill.dir / "app.log"));
  CHECK(rows[3].cause == "back_pressure");
  CHECK(rows[3].reason ==
        "24 of 38 records took over 5.0 s (99th percentile 29.0 s), because back pressure from output stdout paused "
        "source tail for 29.0 s, which made event_to_aggregator look slow.");
  CHECK(drill.status_at("problems") == "[]");
}

TEST_CASE("a long window is not waited out before the live verdict shows a stall") {
  PlainDrill drill;
  drill.window = 5min;
  drill.begin(Printer::Nobody, "<buffer>\nflush_interval 1d\n</buffer>");
  drill.tick(9);
  CHECK(drill.status_at("$.monitors[0].status") == "idle");
  drill.tick(3);
  CHECK(drill.status_at("$.monitors[0].status") == "stalled");
  CHECK(drill.status_at("$.monitors[0].blame") == kSecondHop);
}

TEST_CASE("a slow output is blamed for what a sender holds back while it waits for each answer") {
  Rig rig;
  rig.start(
      "<stream logs>\n</stream>\n<source>\n@type feed\n</source>\n"
      "<filter app>\n@type record_modifier\n<record>\naggr ${Time.now.iso8601(3)}\n</record>\n</filter>\n"
      "<match app>\n@type copy\n<store>\n@type stream\nstream logs\n</store>\n<store>\n@type "
      "stdout\n</store>\n</match>\n"
      "<source>\n@type latency\nstream logs\nwindow 10s\nthreshold 5s\n"
      "<stamp event>\nkey ts\n</stamp>\n<stamp aggregator>\nkey aggr\n</stamp>\n</source>\n"
      "<match latency>\n@type capture\n</match>\n");
  rig.pass(1s);
  rig.while_printing = [&] { rig.pass(500ms); };
  const Instant began = rig.clock.now();
  for (int i = 0; i < 80; ++i) rig.feed("app", {fmt::format(R"({{"ts":"{}"}})", to_iso8601(began + i * 100ms))});
  Arena arena;
  const Value row = parse_json(rig.take_records().back(), arena);
  CHECK(text_at(row, "blame") == kSecondHop);
  CHECK(text_at(row, "cause") == "back_pressure");
}

TEST_CASE("rows keep coming while the disk fails, and every window gets just one") {
  PlainDrill drill;
  drill.begin();
  drill.tick(5);
  drill.memory_disk.changes_until_failure = 0;
  drill.tick(25);
  REQUIRE(drill.rows().size() == 2);
  CHECK(
      drill.rows().back().reason.starts_with("25 records in source tail have waited 25.0 s and none has left it, "
                                             "because the disk fails and pushes back ("));
  drill.memory_disk.changes_until_failure = INT64_MAX;
  drill.tick(10);
  Lines seen;
  for (const Row& row : drill.rows()) seen.push_back(to_iso8601(row.end).substr(17, 2) + " " + row.status);
  CHECK(seen == Lines{"20 stalled", "30 stalled", "10 ok", "40 late"});
  CHECK(drill.rows().back().reason.ends_with("because the disk held up a commit to stream logs for 25.0 s."));
}

TEST_CASE("old lines at the start are catching up, and later ones are plainly late") {
  PlainDrill drill;
  drill.application_delay = 50h;
  drill.write(300);
  drill.begin();
  drill.tick(12);
  drill.write(300);
  drill.tick(8);
  REQUIRE(drill.rows().front().cause == "catching_up");
  CHECK(drill.rows().front().reason.ends_with(
      "because lagline is catching up on what was there before it started at 2021-01-01T00:00:00.000Z."));
  CHECK(drill.rows().back().status == "late");
  CHECK(drill.rows().back().cause == "");
}

TEST_CASE("a consumer that is meant to be behind can be left out, and each shard has its own lag") {
  PlainDrill drill;
  CHECK(error_of([&] {
          drill.begin(Printer::Consumer, "", "ignore_waiting_in archive");
        }).ends_with("no source or buffered output has the id archive; did you mean archiver?"));
  drill.begin(Printer::Consumer, "", "ignore_waiting_in archiver");
  drill.while_printing = [&] {
    drill.while_printing = {};
    drill.tick(30);
    CHECK(drill.status_at("$.consumers[0].shards[0].lag_ms") != drill.status_at("$.consumers[0].shards[1].lag_ms"));
    CHECK(drill.status_at("$.consumers[0].lag_ms") == "30000");
  };
  drill.tick(1);
  CHECK(drill.rows().back().status == "ok");
}

}  // namespace
}  // namespace lagline::test
