#include <algorithm>
#include <cmath>
#include <random>

#include "formats/field_path.h"
#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "pipeline/metrics/sketch.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kStamps = R"(
  <stamp event>
    key ts
  </stamp>
  <stamp aggregator>
    key aggr
  </stamp>
)";

struct Report : Rig {
  explicit Report(std::string_view options = "", std::string_view output = "@type capture")
      : config(fmt::format(
            R"(
      <stream s>
      </stream>
      <source>
        @type feed
      </source>
      <match in>
        @type stream
        stream s
      </match>
      <source>
        @type latency
        stream s
        {}
        {}
      </source>
      <match **>
        {}
      </match>
    )",
            kStamps, options, output)) {
    // Long enough ago for no record to look like one from before the start.
    clock.set(clock.now() - 1000h);
    start(config);
    pass(1000h);
    take_records();
    take_printed();
  }

  /// A record that reaches the stream now, after the given times on its first two hops.
  [[nodiscard]] std::string record(Duration first_hop, Duration second_hop, std::string_view service = "a") const {
    const Instant stamped = clock.now() - second_hop;
    return fmt::format(R"({{"ts":"{}","aggr":"{}","service":"{}"}})", to_iso8601(stamped - first_hop),
                       to_iso8601(stamped), service);
  }

  /// Closes the window, and gives the named fields of each row.
  Lines close(const Lines& paths = {"count", "status", "blame"}) {
    pass(10s);
    Lines rows = take_records();
    for (std::string& row : rows) {
      Arena arena;
      const Value whole = parse_json(row, arena);
      row.clear();
      for (const std::string& path : paths) row += (row.empty() ? "" : " ") + to_json(*FieldPath(path).find(whole));
    }
    return rows;
  }

  std::string config;
};

TEST_CASE("a window's row has every stamp's minimum and every hop's percentiles") {
  Report report("group_by service");
  report.pass(2s);
  report.feed("in", {report.record(3ms, 6000ms, "cart"), report.record(120ms, 100ms, "cart")});
  report.pass(8s);
  CHECK(
      report.take_events() ==
      Lines{
          R"(2021-01-01T00:00:10.000Z latency {"window_start":"2021-01-01T00:00:00.000Z",)"
          R"("window_end":"2021-01-01T00:00:10.000Z","group":{"service":"cart"},"count":2,"late":1,"status":"late",)"
          R"("blame":"aggregator_to_stream","cause":null,"reason":"1 of 2 records took over 5.0 s (99th percentile )"
          R"(6.0 s), with 6.0 s on average in aggregator_to_stream; the slowest is in shardId-000000000000.",)"
          R"("waiting":null,"min_ts":{"event":"2020-12-31T23:59:55.997Z",)"
          R"("aggregator":"2020-12-31T23:59:56.000Z","stream":"2021-01-01T00:00:02.000Z",)"
          R"("query":"2021-01-01T00:00:02.000Z"},"age_ms":{"event":14003,"aggregator":14000,"stream":8000,"query":8000},)"
          R"("hops":{"event_to_aggregator":{"p50_ms":3,"p99_ms":120,"max_ms":120},)"
          R"("aggregator_to_stream":{"p50_ms":100,"p99_ms":6000,"max_ms":6000},)"
          R"("stream_to_query":{"p50_ms":0,"p99_ms":0,"max_ms":0}},"total":{"p50_ms":220,"p99_ms":6003,"max_ms":6003},)"
          R"("oldest":{"shard":"shardId-000000000000","sequence_number":"1160585920000000000000000000000000000000"},)"
          R"("missing_stamp":0,"skewed":0,"millis_behind_latest":0})"});
  CHECK(report.metric({"hop_latency_seconds_bucket", "aggregator_to_stream", R"(le="0.25")", R"(service="cart")"}) ==
        1);
  CHECK(report.metric({"oldest_record_age_seconds", R"(stamp="aggregator")"}) == 14);
  CHECK(report.metric({"window_status", R"(status="late")", R"(monitor="latency")"}) == 1);
}

TEST_CASE("the delayed hop is the one that is blamed") {
  Report report;
  report.feed("in", {report.record(30s, 5ms)});
  CHECK(report.close() == Lines{R"(1 "late" "event_to_aggregator")"});
  report.feed("in", {report.record(5ms, 30s)});
  CHECK(report.close() == Lines{R"(1 "late" "aggregator_to_stream")"});

  report.start(R"(
    <stream s>
    </stream>
    <source>
      @type feed
    </source>
    <match in>
      @type stream
      stream s
    </match>
  )");
  report.feed("in", {report.record(5ms, 5ms)});
  report.clock.advance(30s);
  report.start(report.config);
  CHECK(report.close() == Lines{R"(1 "late" "stream_to_query")"});
}

TEST_CASE("one ancient record shows as the oldest, and does not make its window late") {
  Report report;
  Lines records(200, report.record(5ms, 5ms));
  records.push_back(report.record(720h, 5ms));
  report.feed("in", records);
  CHECK(report.close({"status", "late", "$.min_ts.event", "$.total.p99_ms"}) ==
        Lines{R"("ok" 1 "2020-12-01T23:59:59.995Z" 10)"});
}

TEST_CASE("nor does it among few records, and it does not take the blame from many late ones") {
  Report report;
  report.feed("in", {report.record(5ms, 5ms), report.record(720h, 5ms), report.record(5ms, 5ms)});
  CHECK(report.close({"status", "late", "$.age_ms.event"}) == Lines{R"("ok" 1 2592010005)"});

  Lines records(1000, report.record(5ms, 30s));
  records.insert(records.begin() + 500, report.record(720h, 5ms));
  report.feed("in", records);
  CHECK(report.close() == Lines{R"(1001 "late" "aggregator_to_stream")"});
  report.feed("in", Lines(3, report.record(720h, 5ms)));
  CHECK(report.close() == Lines{R"(3 "late" "event_to_aggregator")"});
}

TEST_CASE("a delay of whole or half hours is flagged as a zone mistake, either way") {
  Report report("group_by service");
  for (const Duration noise : {0ms, 700ms, 2100ms}) {
    report.feed("in", {report.record(9h + noise, 5ms, "a"), report.record(-330min + noise, 5ms, "b"),
                       report.record(9h + 10min + noise, 5ms, "c"), report.record(-24h + noise, 5ms, "d")});
  }
  CHECK(report.close({"status", "cause", "reason"}) ==
        Lines{R"("late" "zone" "3 of 3 records took almost exactly 9 h in event_to_aggregator, so stamp event or )"
              R"(aggregator is probably read in the wrong time zone.")",
              R"("skewed" "zone" "3 of 3 records went back in time by almost exactly 5.5 h in event_to_aggregator, so )"
              R"(stamp event or aggregator is probably read in the wrong time zone.")",
              R"("late" null "3 of 3 records took over 5.0 s (99th percentile 9.2 h), with 9.2 h on average in )"
              R"(event_to_aggregator; the slowest is in shardId-000000000000.")",
              R"("skewed" "clock" "3 of 3 records went back in time by 24.0 h on average in event_to_aggregator, so )"
              R"(the clock at event is ahead of the one at aggregator.")"});
  CHECK(report.metric({"window_blame", R"(cause="zone")", R"(hop="event_to_aggregator")"}) == 2);
}

TEST_CASE("a stamp in whole seconds is not blamed for its rounding") {
  Report report("threshold 500ms\nskew_tolerance 100ms\ngroup_by service");
  report.pass(3900ms);
  const auto record = [](std::string_view service, std::string_view ts, std::string_view aggr) {
    return fmt::format(R"({{"service":"{}","ts":{},"aggr":"2021-01-01T00:00:{}Z"}})", service, ts, aggr);
  };
  report.feed(
      "in", {record("a text", R"("2021-01-01T00:00:03Z")", "03.890"), record("b epoch", "1609459203", "03.890"),
             record("c exact", R"("2021-01-01T00:00:03.000Z")", "03.890"), record("d exact", "1609459203000", "03.890"),
             record("e second stamp", "1609459203.85", "03"), record("f next hop", "1609459202", "02.950")});
  CHECK(report.close({"status", "blame", "$.total.max_ms"}) ==
        Lines{R"("ok" null 900)", R"("ok" null 900)", R"("late" "event_to_aggregator" 900)",
              R"("late" "event_to_aggregator" 900)", R"("ok" null 50)", R"("late" "aggregator_to_stream" 1900)"});
}

TEST_CASE("each of any number of stamps gives a hop, and a record's hops add up to its total") {
  Report report(R"(
    <stamp edge>
      key e
    </stamp>
    <stamp core>
      key c
      timezone Europe/London
    </stamp>
  )");
  report.feed("in", {R"({"ts":"2021-01-01T08:59:50.001+0900","aggr":1609459190.003,"e":1609459197003,)"
                     R"("c":"2020-12-31 23:59:59.250"})"});
  CHECK(report.close({"blame", "$.hops.event_to_aggregator.max_ms", "$.hops.aggregator_to_edge.max_ms",
                      "$.hops.edge_to_core.max_ms", "$.hops.core_to_stream.max_ms", "$.total.max_ms"}) ==
        Lines{R"("aggregator_to_edge" 2 7000 2247 750 9999)"});
}

TEST_CASE("a record that lacks a stamp counts in the hops that it has") {
  Report report;
  report.feed("in", {R"({"ts":"soon","aggr":"2020-12-31T23:59:59.900Z"})"});
  CHECK(report.close({"status", "missing_stamp", "$.hops.event_to_aggregator.max_ms",
                      "$.hops.aggregator_to_stream.max_ms"}) == Lines{R"("unmeasured" 1 null 100)"});
  CHECK(report.take_log().find(R"(no stamp event in ts = "soon")") != std::string::npos);
  report.feed("in", {R"({"ts":"2020-12-31T23:59:00Z"})"});
  CHECK(report.close() == Lines{R"(1 "late" "event_to_stream")"});
}

TEST_CASE("a stamp that no record has is named until one has it") {
  Report report;
  report.feed("in", {R"({"aggr":"2020-12-31T23:59:59.900Z"})"});
  report.pass(30s);
  CHECK(report.metric({"lagline_window_stamp_absent"}) == 1);
  CHECK(report.status().find(R"("absent_stamps":["event"])") != std::string::npos);
  report.feed("in", {"{}", report.record(0s, 0s)});
  report.pass(10s);
  CHECK(report.metric({"lagline_window_stamp_absent"}) == 0);
}

TEST_CASE("a fast clock is skew in its own group, and stays out of the percentiles") {
  Report report("group_by service");
  report.feed("in", {report.record(-24h, 5ms, "fast"), report.record(-500ms, 5ms, "right")});
  CHECK(report.close({"$.group.service", "status", "blame", "skewed", "$.total.max_ms"}) ==
        Lines{R"("fast" "skewed" "event_to_aggregator" 1 null)", R"("right" "ok" null 0 -495)"});
}

TEST_CASE("a silent group is idle until it is forgotten, and groups are capped") {
  Report report("group_by service\nforget_after 25s\nmax_groups 1");
  report.feed("in", {report.record(0s, 0s, "a"), report.record(0s, 0s, "b"), report.record(0s, 0s, "c")});
  const Lines fields{"group", "count", "status"};
  CHECK(report.close(fields) == Lines{R"x({"service":"(other)"} 2 "ok")x", R"({"service":"a"} 1 "ok")"});
  CHECK(report.metric({"events_total", "group_overflow"}) == 2);
  CHECK(report.close({"status", "reason"}) ==
        Lines(2, R"("idle" "No record has come for 20.0 s, and none is waiting.")"));
  CHECK(report.close(fields) == Lines{R"({} 0 "idle")"});
}

TEST_CASE("an open window outlives a stop") {
  Report report;
  report.feed("in", {report.record(7s, 0s)});
  report.stop();
  report.start(report.config);
  report.feed("in", {report.record(1s, 0s)});
  CHECK(report.close({"count", "late", "$.total.max_ms"}) == Lines{"2 1 7000"});
}

TEST_CASE("a new window or threshold keeps the stamps that the open window's records got") {
  Report report("window 1m\nthreshold 5s");
  report.feed("in", {report.record(0s, 0s)});
  report.pass(25s);
  report.feed("in", {report.record(0s, 0s)});
  report.pass(10s);
  const std::string old_options = "window 1m\nthreshold 5s";
  report.reload(report.config.replace(report.config.find(old_options), old_options.size(), "window 10s\nthreshold 2s"));
  report.settle();
  CHECK(report.close({"window_end", "count", "status"}) ==
        Lines{R"("2021-01-01T00:00:30.000Z" 2 "ok")", R"("2021-01-01T00:00:40.000Z" 0 "idle")"});
}

TEST_CASE("the table shows users' text as text") {
  Report report("group_by service", "@type stdout\n<format>\n@type table\n</format>");
  report.feed("in", {report.record(6s, 20ms, "a\\u001b[2J")});
  report.pass(10s);
  CHECK(report.take_printed() ==
        "\n2021-01-01T00:00:00.000Z to 2021-01-01T00:00:10.000Z, 99th percentiles\n"
        "service   status  records  event_to_aggregator  aggregator_to_stream  stream_to_query  total  slow hop\n"
        "a\\x1B[2J  late          1                6.0 s                 20 ms             0 ms  6.0 s  "
        "event_to_aggregator\n"
        "  The only record took over 5.0 s (99th percentile 6.0 s), with 6.0 s on average in event_to_aggregator; "
        "the slowest is in shardId-000000000000.\n");
}

TEST_CASE("percentiles are within 1% from a millisecond to a day, also when merged") {
  std::mt19937_64 random(5);
  for (int round = 0; round < 100; ++round) {
    std::vector<int64_t> values(1 + random() % 500);
    std::array<Sketch, 2> halves;
    std::uniform_real_distribution<double> exponent(0, std::log(86'400'000.0) * (round + 1) / 100);
    for (int64_t& value : values) halves[random() % 2].add(value = std::llround(std::exp(exponent(random))));
    halves[0].merge(halves[1]);
    std::ranges::sort(values);
    CHECK(halves[0].max() == values.back());
    for (const int percent : {1, 50, 99}) {
      const int64_t exact = values[(values.size() * percent + 99) / 100 - 1];
      CHECK(std::abs(halves[0].percentile(percent) - exact) * 100 <= exact);
    }
  }
}

}  // namespace
}  // namespace lagline::test
