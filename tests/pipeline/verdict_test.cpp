// What a verdict says, and when.

#include "tests/pipeline/drill.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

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
      R"(
      <stream logs>
      </stream>
      <source>
        @type feed
      </source>
      <filter app>
        @type record_modifier
        <record>
          aggr ${Time.now.iso8601(3)}
        </record>
      </filter>
      <match app>
        @type copy
        <store>
          @type stream
          stream logs
        </store>
        <store>
          @type stdout
        </store>
      </match>
      <source>
        @type latency
        stream logs
        window 10s
        threshold 5s
        <stamp event>
          key ts
        </stamp>
        <stamp aggregator>
          key aggr
        </stamp>
      </source>
      <match latency>
        @type capture
      </match>
    )");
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
