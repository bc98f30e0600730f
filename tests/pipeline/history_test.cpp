#include "pipeline/history/window_history.h"
#include "pipeline/incidents/trend.h"
#include "pipeline/status/subject_details.h"
#include "tests/pipeline/path_rig.h"

namespace lagline::test {
namespace {

HistoryWindow history_window(int64_t number, Status status, int64_t total_ms) {
  return {number * 10'000, (number + 1) * 10'000, {{"cart", {.count = 1, .status = status, .total_ms = total_ms}}}};
}

TEST_CASE("older windows are merged, keep their worst, and cover a day") {
  constexpr int64_t kWindows = 9000;
  WindowHistory history("test");
  for (int64_t i = 0; i < kWindows; ++i)
    history.add(i == 1000 ? history_window(i, Status::Late, 31'000) : history_window(i, Status::Ok, 50));

  const std::vector<WindowHistory::Entry> entries = history.of("cart");
  CHECK(entries.size() <= WindowHistory::kMaxWindows);
  CHECK(entries.back().end_ms - entries.front().start_ms >= 24 * 3'600'000);
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto& [start_ms, end_ms, point] = entries[i];
    const bool has_the_late_one = start_ms <= 10'000'000 && end_ms > 10'000'000;
    CHECK(point->status == (has_the_late_one ? Status::Late : Status::Ok));
    CHECK(point->total_ms == (has_the_late_one ? 31'000 : 50));
    CHECK(point->count == (end_ms - start_ms) / 10'000);
    if (i > 0) CHECK(start_ms == entries[i - 1].end_ms);
    if (i + WindowHistory::kRecentWindows >= entries.size()) CHECK(point->count == 1);
  }
}

TEST_CASE("a window without room for all keeps the worst, and does not call the others idle") {
  HistoryWindow window{0, 10'000};
  for (int i = 0; i < 20'000; ++i) window.add(fmt::format("host-{}", i), {.count = 1, .status = Status::Ok});
  window.add("zebra", {.status = Status::Silent});
  WindowHistory history("test");
  history.add(window);
  CHECK(history.of("zebra").at(0).point->status == Status::Silent);
  CHECK_FALSE(history.of("host-9999").at(0).point.has_value());
}

std::string_view trend_of(const std::vector<double>& extents, Duration later = 0s) {
  TrendTracker tracker;
  Duration now{0};
  for (const double extent : extents) tracker.note(extent, now += 10s, 10s);
  const std::optional<Trend> trend = tracker.trend(now + later);
  return trend ? name_of(*trend) : "not known";
}

TEST_CASE("a trend needs recent evidence, and is not fooled by noise or by a large extent") {
  CHECK(trend_of({31}) == "not known");
  CHECK(trend_of({31, 33, 30, 32}) == "steady");
  CHECK(trend_of({60, 50, 40, 30}) == "better");
  CHECK(trend_of({60, 30, 30, 30, 30}) == "steady");
  CHECK(trend_of({10'000, 10'010, 10'020, 10'030}) == "worse");
  CHECK(trend_of({0.5, 0.3, 0.1}) == "better");
  CHECK(trend_of({0, 0}) == "steady");
  CHECK(trend_of({60, 50, 40, 30}, 5min) == "not known");
}

struct SlowRecordsRig {
  void add(uint64_t subject, int64_t total_ms, size_t size = 0) {
    if (total_ms <= log.floor_ms(subject)) return;
    ++copies;
    log.add(subject, {.total_ms = total_ms, .arrived = clock.now(), .json = std::string(size, 'x')}, 5000);
  }
  [[nodiscard]] std::string totals(uint64_t subject) const {
    std::string text;
    for (const SlowRecord& each : log.of(subject)) text += fmt::format("{} ", each.total_ms);
    return text;
  }

  ManualClock clock;
  SlowRecordLog log;
  int copies = 0;
};

TEST_CASE_FIXTURE(SlowRecordsRig, "late records stay after a recovery, until it is late anew or a day has passed") {
  for (const int64_t total_ms : {31'000, 6000, 40, 50}) {
    add(1, total_ms);
    log.end_period(clock.now());
  }
  add(1, 60);
  CHECK(totals(1) == "31000 6000 60 ");
  add(1, 9000);
  log.end_period(clock.now());
  CHECK(totals(1) == "9000 60 ");
  log.end_period(clock.now() + 25h);
  CHECK(totals(1) == "");
}

TEST_CASE_FIXTURE(SlowRecordsRig, "a delay that keeps growing has few records copied") {
  for (int64_t total_ms = 10'000; total_ms < 110'000; ++total_ms) add(1, total_ms);
  CHECK(copies < 2500);
  CHECK(log.of(1).front().total_ms > 108'000);
}

TEST_CASE_FIXTURE(SlowRecordsRig, "many subjects keep to the limit, and leave room for one that is late") {
  constexpr uint64_t kSubjects = 5000;
  for (int period = 0; period < 3; ++period) {
    for (uint64_t subject = 1; subject <= kSubjects; ++subject) {
      for (int64_t total_ms = 1; total_ms < 20; ++total_ms) add(subject, total_ms, 1000);
    }
    add(kSubjects, 31'000 + period);
    size_t bytes = 0;
    for (uint64_t subject = 1; subject <= kSubjects; ++subject) {
      for (const SlowRecord& each : log.of(subject)) bytes += each.bytes();
    }
    CHECK(bytes < SlowRecordLog::kMaxBytes / 2 * 3);
    CHECK(log.of(kSubjects).at(0).total_ms == 31'000 + period);
    log.end_period(clock.now());
  }
}

struct GroupsRig : PathRig {
  GroupsRig() { start(config); }

  /// One window of 10 s in which each of `services` logs.
  void log(const Lines& services, Duration delay = 0s) {
    Lines lines;
    for (const std::string& service : services)
      lines.push_back(fmt::format(R"({{"service":"{}","ts":"{}"}})", service, to_iso8601(clock.now() - delay)));
    if (!lines.empty()) feed("app", lines);
    wait(10s);
  }

  /// "name status" for each.
  Lines groups(std::string_view search = "", size_t most = 50) {
    Arena arena;
    const Value answer = parse_json(*groups_json("latency", search, most, components()), arena);
    Lines rows;
    for (const Value& row : member(answer, "groups").items())
      rows.push_back(to_text(member(row, "name")) + " " + to_text(member(row, "status")));
    return rows;
  }

  const std::string config = kFeed + R"(
    <stream s>
    </stream>
    <match app>
      @type stream
      stream s
    </match>
    <source>
      @type latency
      stream s
      group_by service
      <stamp event>
        key ts
      </stamp>
    </source>
    <match latency>
      @type null
    </match>
  )";
};

TEST_CASE_FIXTURE(GroupsRig, "a group has stopped when it breaks its own habit, and is missed until it is forgotten") {
  for (int window = 0; window < 30; ++window)
    log(window % 10 == 0 ? Lines{"cart", "cron", "mail"} : Lines{"cart", "mail"});
  CHECK(groups() == Lines{"cart ok", "mail ok", "cron idle"});
  for (int window = 0; window < 3; ++window) log({"cart"});
  CHECK(groups() == Lines{"mail stopped", "cart ok", "cron idle"});
  CHECK(field("$.monitors[0].stopped_groups[0]") == "mail");

  for (int window = 0; window < 70; ++window) log({"cart"});
  CHECK(field("$.monitors[0].group_counts.idle") == "0");
  CHECK(groups("stopped") == Lines{"mail stopped", "cron stopped"});
  stop();
  start(config);
  CHECK(groups("cart") == Lines{"cart pending"});
  log({"cart"});
  CHECK(monitor().forget("cron"));
  CHECK(groups() == Lines{"mail stopped", "cart ok"});
}

TEST_CASE_FIXTURE(GroupsRig, "a group that logs rarely stays late until its records say otherwise") {
  log({"backup"}, 31s);
  log({"cart"});
  CHECK(groups() == Lines{"backup late", "cart ok"});
  CHECK(field("$.incidents[0].about.group") == "backup");
  log({"backup", "cart"});
  CHECK(groups("BACK") == Lines{"backup ok"});
}

TEST_CASE_FIXTURE(GroupsRig, "a short list has room for an idle group, and for the one that is asked for by name") {
  log({"once"});
  log({"a", "aa", "ab", "ac", "ad", "ae"});
  CHECK(groups("", 4) == Lines{"a ok", "aa ok", "ab ok", "once idle"});
  log({"aa", "ab"}, 31s);
  CHECK(groups("a", 1) == Lines{"a idle"});
}

TEST_CASE_FIXTURE(GroupsRig, "an incident follows its group's delay") {
  for (const Duration delay : {20s, 30s, 40s}) log({"cart"}, delay);
  CHECK(field("$.incidents[0].trend") == "worse");
  for (const Duration delay : {30s, 20s, 10s}) log({"cart"}, delay);
  CHECK(field("$.incidents[0].trend") == "better");
}

}  // namespace
}  // namespace lagline::test
