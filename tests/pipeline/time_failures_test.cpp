// What goes wrong with stamps, clocks and windows in production, from a tailed file through a stream to the reports.

#include <algorithm>

#include "formats/field_path.h"
#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// Tails london.log and other.log into four shards, of which one gets all the records. A report, a SQL query and a
/// plain reader follow.
struct TimedPipeline : Rig {
  void begin(std::string_view now, std::string_view parse_options = "") {
    dir.write("q.sql",
              "CREATE STREAM S (\"time\" TIMESTAMP); CREATE PUMP P AS INSERT INTO OUT SELECT STREAM COUNT(*) AS N, "
              "MIN(\"time\") AS OLDEST FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '10' SECOND)");
    for (const auto& [name, zone] : {std::pair{"london", "Europe/London"}, {"other", "UTC"}}) {
      intake += fmt::format(
          R"(
      <source>
        @type tail
        path $DIR/{}.log
        tag in
        <parse>
          @type json
          keep_time_key true
          timezone {}
          {}
        </parse>
      </source>
    )",
          name, zone, parse_options);
    }
    intake += R"(
      <stream s>
        shards 4
      </stream>
      <match in>
        @type stream
        stream s
        partition_key key
      </match>
    )";
    config = intake +
             R"(
      <source>
        @type stream
        stream s
        tag stored
      </source>
      <source>
        @type stream_sql
        stream s
        files q.sql
      </source>
      <source>
        @type latency
        stream s
        threshold 500ms
        group_by host
        <stamp event>
        </stamp>
        <stamp aggregator>
          key aggr
        </stamp>
      </source>
      <match **>
        @type capture
      </match>
    )";
    // Long enough ago for no record to look like one from before the start.
    clock.set(at(now) - 1000h);
    start(config);
    pass(1000h);
    take_events();
  }

  /// Numbered lines that are stamped `time`, and that passed the aggregator `second_hop` ago.
  void write(std::string_view file, std::string_view time, int count = 1, std::string_view host = "a",
             Duration second_hop = 0s) {
    std::string text;
    for (; count > 0; --count) {
      text += fmt::format(R"({{"n":{},"key":1,"host":"{}","time":"{}","aggr":"{}"}})", written++, host, time,
                          to_iso8601(clock.now() - second_hop));
      text += '\n';
    }
    dir.append(fmt::format("{}.log", file), text);
    settle();
  }
  [[nodiscard]] std::string ago(Duration time) const { return to_iso8601(clock.now() - time); }

  /// The named fields of each record with that tag since the last such call; "@" is its event time.
  Lines take(const std::string& tag, const Lines& paths) {
    collect();
    Lines rows = std::exchange(untaken[tag], {});
    for (std::string& row : rows) {
      Arena arena;
      const std::string event = std::exchange(row, {});
      const Value whole = parse_json(event.substr(event.find('{')), arena);
      for (const std::string& path : paths) {
        row += row.empty() ? "" : " ";
        row += path == "@" ? event.substr(0, event.find(' ')) : to_text(*FieldPath(path).find(whole));
      }
    }
    return rows;
  }

  /// Each line was stored once, and is in one window of the report and one of the query, or in its error_stream.
  void check_counters() {
    pass(10s);
    collect();
    std::ranges::sort(stored);
    CHECK(std::ranges::adjacent_find(stored) == stored.end());
    CHECK(std::ssize(stored) == written);
    CHECK(reported == written);
    CHECK(queried == written);
  }

  void collect() {
    for (std::string& event : take_events()) {
      Arena arena;
      const size_t after_time = event.find(' ') + 1;
      const size_t json = event.find('{');
      const std::string tag = event.substr(after_time, json - after_time - 1);
      const Value record = parse_json(event.substr(json), arena);
      if (tag == "stored") stored.push_back(record.find("n")->as_integer());
      if (tag == "latency") reported += record.find("count")->as_integer();
      if (tag.starts_with("sql.")) queried += tag == "sql.OUT" ? record.find("N")->as_integer() : 1;
      untaken[tag].push_back(std::move(event));
    }
  }

  std::string intake;
  std::string config;
  std::map<std::string, Lines> untaken;
  std::vector<int64_t> stored;
  int64_t written = 0;
  int64_t reported = 0;
  int64_t queried = 0;
};

TEST_CASE_FIXTURE(TimedPipeline,
                  "a source's zone is resolved for each record, an offset wins, and a wrong zone is hinted") {
  begin("2021-08-15T00:00:00Z");
  write("london", "2021-01-15 01:00:00");
  write("london", "2021-08-15 01:00:00");
  write("london", "2021-08-15T09:00:00+0900");
  write("other", "2021-08-15T09:00:00+0900");
  CHECK(take("stored", {"@"}) == Lines{"2021-01-15T01:00:00.000Z", "2021-08-15T00:00:00.000Z",
                                       "2021-08-15T00:00:00.000Z", "2021-08-15T00:00:00.000Z"});
  write("other", "2021-08-15 01:00:00", 3, "in london");
  write("other", "2021-08-14 20:00:00", 3, "in new york");
  check_counters();
  CHECK(take("latency", {"$.group.host", "status", "cause"}) ==
        Lines{"a ok ", "in london skewed zone", "in new york late zone"});
}

TEST_CASE_FIXTURE(TimedPipeline, "live stamps without an offset stay on time through both changes of daylight saving") {
  std::vector<std::pair<std::string, std::string>> utc_and_local;
  SUBCASE("spring") {
    utc_and_local = {{"2021-03-28T00:59:50", "2021-03-28 00:59:50"}, {"2021-03-28T01:00:00", "2021-03-28 02:00:00"}};
  }
  SUBCASE("autumn") {
    utc_and_local = {{"2021-10-31T00:30:00", "2021-10-31 01:30:00"},
                     {"2021-10-31T01:00:00", "2021-10-31 01:00:00"},
                     {"2021-10-31T01:30:00", "2021-10-31 01:30:00"},
                     {"2021-10-31T02:00:00", "2021-10-31 02:00:00"}};
  }
  begin(utc_and_local[0].first);
  for (const auto& [utc, local] : utc_and_local) {
    clock.set(at(utc));
    write("london", local);
    CHECK(take("stored", {"@"}) == Lines{utc + ".000Z"});
  }
  check_counters();
}

TEST_CASE_FIXTURE(TimedPipeline, "a stamp without a year takes the nearest, around midnight and on a leap day") {
  std::string format;
  SUBCASE("with a format") { format = "time_format %b %d %H:%M:%S"; }
  SUBCASE("without") {}
  begin("2023-12-31T23:59:58Z", format);
  write("other", "Jan  1 00:00:01");
  pass(4s);
  write("other", "Dec 31 23:59:59");
  check_counters();
  clock.set(at("2024-03-01T00:00:01Z"));
  write("other", "Feb 29 23:59:59");
  CHECK(take("stored", {"@"}) ==
        Lines{"2024-01-01T00:00:01.000Z", "2023-12-31T23:59:59.000Z", "2024-02-29T23:59:59.000Z"});
  check_counters();
}

TEST_CASE_FIXTURE(TimedPipeline, "milliseconds survive storage and a restart, and whole seconds are not blamed") {
  begin("2021-01-01T00:00:03.900Z");
  start(intake);
  write("other", "2021-01-01T00:00:03.123Z", 1, "exact");
  write("other", "2021-01-01T00:00:03Z", 1, "rounded");
  start(config);
  CHECK(take("stored", {"@"}) == Lines{"2021-01-01T00:00:03.123Z", "2021-01-01T00:00:03.000Z"});
  check_counters();
  CHECK(take("latency", {"$.group.host", "status", "$.total.max_ms"}) == Lines{"exact late 777", "rounded ok 900"});
}

TEST_CASE_FIXTURE(TimedPipeline, "windows close on time with idle shards, and so does the last before silence") {
  begin("2021-01-01T00:00:00Z");
  for (const int count : {3, 5}) {
    write("other", ago(0s), count);
    pass(9999ms);
    CHECK(take("sql.OUT", {"N"}).empty());
    CHECK(take("latency", {"count"}).empty());
    pass(1ms);
    CHECK(take("sql.OUT", {"N"}) == Lines{std::to_string(count)});
    CHECK(take("latency", {"count"}) == Lines{std::to_string(count)});
  }
  check_counters();
}

TEST_CASE_FIXTURE(TimedPipeline, "a host that is a day fast closes no window, makes none late, and shows as skew") {
  begin("2021-01-01T00:00:00Z");
  write("other", ago(20ms), 2, "right");
  write("other", ago(-24h), 3, "fast");
  write("other", ago(-24h), 1, "mixed");
  pass(5s);
  write("other", ago(20ms), 2, "right");
  write("other", ago(20ms), 2, "mixed");
  CHECK(take("sql.OUT", {"N"}).empty());
  CHECK(take("latency", {"count"}).empty());
  pass(5s);
  CHECK(take("sql.OUT", {"N"}) == Lines{"10"});
  CHECK(take("latency", {"$.group.host", "count", "late", "skewed", "status", "blame", "cause", "$.total.p50_ms"}) ==
        Lines{"fast 3 0 3 skewed event_to_aggregator clock ", "mixed 3 0 1 ok   20", "right 4 0 0 ok   20"});
  check_counters();
}

TEST_CASE_FIXTURE(TimedPipeline, "one month-old line is SQL's exact MIN, and in the report an outlier for one window") {
  begin("2021-01-31T00:00:00Z");
  write("other", ago(20ms), 5000);
  write("other", ago(720h + 1ms));
  write("other", ago(20ms), 5000);
  pass(10s);
  write("other", ago(20ms), 100);
  pass(10s);
  CHECK(take("sql.OUT", {"OLDEST"}) == Lines{"2020-12-31 23:59:59.999", "2021-01-31 00:00:09.980"});
  CHECK(take("latency", {"status", "late", "$.total.p99_ms", "$.total.max_ms", "$.min_ts.event"}) ==
        Lines{"ok 1 20 2592000001 2020-12-31T23:59:59.999Z", "ok 0 20 20 2021-01-31T00:00:09.980Z"});
  check_counters();
}

TEST_CASE_FIXTURE(TimedPipeline, "when producers stop the report is idle, and no lag grows or lingers") {
  begin("2021-01-01T00:00:00Z");
  write("other", ago(30s), 3);
  pass(10s);
  CHECK(take("latency", {"status"}) == Lines{"late"});
  for (int window = 0; window < 3; ++window) {
    pass(10s);
    CHECK(take("latency", {"status", "millis_behind_latest", "waiting", "$.total.max_ms"}) == Lines{"idle 0  "});
    for (const char* gauge : {"consumer_lag_seconds", "oldest_waiting_age_seconds", "oldest_record_age_seconds"}) {
      CHECK(metric({gauge}) == 0);
    }
  }
  check_counters();
}

TEST_CASE_FIXTURE(TimedPipeline, "when a hop is blocked the report is stalled, names it, and shows the age rising") {
  begin("2021-01-01T00:00:00Z");
  const std::string_view end_of_output = "partition_key key\n";
  config.insert(config.find(end_of_output), R"(
    <buffer>
      flush_interval 1d
    </buffer>
  )");
  start(config);
  pass(10s);
  CHECK(take("latency", {"status"}) == Lines{"idle"});
  write("other", ago(0s), 3);
  for (const std::string age : {"10000", "20000", "30000"}) {
    pass(10s);
    CHECK(take("latency", {"count", "status", "blame", "$.waiting.records", "$.waiting.age_ms"}) ==
          Lines{"0 stalled aggregator_to_stream 3 " + age});
  }
  flush();
  check_counters();
}

TEST_CASE_FIXTURE(TimedPipeline,
                  "30 s in each hop in turn: all three are reported, add up, and the slow one is named") {
  begin("2021-01-01T00:00:00Z");
  const auto close = [&] {
    pass(10s);
    return take("latency", {"blame", "$.hops.event_to_aggregator.max_ms", "$.hops.aggregator_to_stream.max_ms",
                            "$.hops.stream_to_query.max_ms", "$.total.max_ms"});
  };
  write("other", ago(30'012ms), 1, "a", 7ms);
  CHECK(close() == Lines{"event_to_aggregator 30005 7 0 30012"});
  write("other", ago(30'012ms), 1, "a", 30'007ms);
  CHECK(close() == Lines{"aggregator_to_stream 5 30007 0 30012"});
  start(intake);
  write("other", ago(12ms), 1, "a", 7ms);
  clock.advance(30s);
  start(config);
  CHECK(close() == Lines{"stream_to_query 5 7 30000 30012"});
  check_counters();
}

/// Ways to interrupt the daemon in the middle of something.
void restart_somehow(TimedPipeline& rig, int how) {
  if (how == 0) return;
  how == 1 ? rig.stop() : rig.crash();
  rig.start(rig.config);
}

TEST_CASE("a clock that is two days off for three seconds disturbs no window") {
  for (const Duration step : {48h, -48h}) {
    for (int how = 0; how < 3; ++how) {
      CAPTURE(step.count());
      CAPTURE(how);
      TimedPipeline rig;
      rig.begin("2021-01-10T00:00:00Z");
      rig.write("other", rig.ago(0s), 2);
      rig.pass(1s);
      rig.clock.set(rig.clock.now() + step);
      rig.write("other", rig.ago(0s), 3);
      rig.pass(1500ms);
      restart_somehow(rig, how);
      rig.pass(1500ms);
      rig.clock.set(rig.clock.now() - step);
      rig.write("other", rig.ago(0s), 4);
      rig.pass(6s);
      rig.write("other", rig.ago(0s), 5);
      rig.pass(10s);
      CHECK(rig.take("sql.OUT", {"@", "N"}) == Lines{"2021-01-10T00:00:10.000Z 9", "2021-01-10T00:00:20.000Z 5"});
      CHECK(rig.take("latency", {"window_end", "count", "status"}) ==
            Lines{"2021-01-10T00:00:10.000Z 9 ok", "2021-01-10T00:00:20.000Z 5 ok"});
      rig.check_counters();
    }
  }
}

TEST_CASE("a step that stays is followed within two windows, and each record is counted once") {
  for (int how = 0; how < 4; ++how) {
    TimedPipeline rig;
    rig.begin("2021-01-10T00:00:00Z");
    for (const Duration step : {-35s, 172'800s, -172'800s, -4s, 7s, -3600s}) {
      CAPTURE(step.count());
      CAPTURE(how);
      rig.clock.set(rig.clock.now() + step);
      for (int tick = 0; tick < 15; ++tick) {
        if (tick == 1 && how == 3) rig.clock.reboot();
        if (tick == 1) restart_somehow(rig, how);
        if (tick == 10) {
          rig.take("sql.OUT", {});
          rig.take("latency", {});
        }
        rig.write("other", rig.ago(0s));
        rig.pass(2s);
      }
      const std::string last_end =
          to_iso8601(std::chrono::floor<std::chrono::duration<int64_t, std::deca>>(rig.clock.now()));
      CHECK(rig.take("sql.OUT", {"@"}) == Lines{last_end});
      CHECK(rig.take("latency", {"window_end", "status"}) == Lines{last_end + " ok"});
    }
    rig.check_counters();
  }
}

}  // namespace
}  // namespace lagline::test
