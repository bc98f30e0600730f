#include <algorithm>
#include <cmath>
#include <random>

#include "formats/field_path.h"
#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "pipeline/latency/sketch.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kStamps = "<stamp event>\nkey ts\n</stamp>\n<stamp aggregator>\nkey aggr\n</stamp>";

struct Report : Rig {
  explicit Report(std::string_view options = "", std::string_view output = "@type capture")
      : config(fmt::format(
            "<stream s>\n</stream>\n<source>\n@type feed\n</source>\n<match in>\n@type stream\nstream s\n</match>\n"
            "<source>\n@type latency\nstream s\n{}\n{}\n</source>\n<match **>\n{}\n</match>\n",
            kStamps, options, output)) {
    start(config);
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
          R"("blame":"aggregator_to_stream","min_ts":{"event":"2020-12-31T23:59:55.997Z",)"
          R"("aggregator":"2020-12-31T23:59:56.000Z","stream":"2021-01-01T00:00:02.000Z",)"
          R"("query":"2021-01-01T00:00:02.000Z"},"age_ms":{"event":14003,"aggregator":14000,"stream":8000,"query":8000},)"
          R"("hops":{"event_to_aggregator":{"p50_ms":3,"p99_ms":120,"max_ms":120},)"
          R"("aggregator_to_stream":{"p50_ms":100,"p99_ms":6000,"max_ms":6000},)"
          R"("stream_to_query":{"p50_ms":0,"p99_ms":0,"max_ms":0}},"total":{"p50_ms":220,"p99_ms":6003,"max_ms":6003},)"
          R"("oldest":{"shard":"shardId-000000000000","sequence_number":"1160945920000000000000000000000000000000"},)"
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

  report.start("<stream s>\n</stream>\n<source>\n@type feed\n</source>\n<match in>\n@type stream\nstream s\n</match>");
  report.feed("in", {report.record(5ms, 5ms)});
  report.clock.advance(30s);
  report.start(report.config);
  CHECK(report.close() == Lines{R"(0 "idle" null)", R"(1 "late" "stream_to_query")"});
}

TEST_CASE("one ancient record shows as the oldest, and does not make its window late") {
  Report report;
  Lines records(200, report.record(5ms, 5ms));
  records.push_back(report.record(720h, 5ms));
  report.feed("in", records);
  CHECK(report.close({"status", "late", "$.min_ts.event", "$.total.p99_ms"}) ==
        Lines{R"("ok" 1 "2020-12-01T23:59:59.995Z" 10)"});
}

TEST_CASE("a record that lacks a stamp counts in the hops that it has") {
  Report report;
  report.feed("in", {R"({"ts":"soon","aggr":"2020-12-31T23:59:59.900Z"})"});
  CHECK(report.close({"status", "missing_stamp", "$.hops.event_to_aggregator.max_ms",
                      "$.hops.aggregator_to_stream.max_ms"}) == Lines{R"("ok" 1 null 100)"});
  CHECK(report.take_log().find(R"(no stamp event in ts = "soon")") != std::string::npos);
  report.feed("in", {R"({"ts":"2020-12-31T23:59:00Z"})"});
  CHECK(report.close() == Lines{R"(1 "late" "event_to_stream")"});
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
  CHECK(report.close(fields) == Lines{R"x({"service":"(other)"} 0 "idle")x", R"({"service":"a"} 0 "idle")"});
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

TEST_CASE("the table shows users' text as text") {
  Report report("group_by service", "@type stdout\n<format>\n@type table\n</format>");
  report.feed("in", {report.record(6s, 20ms, "a\\u001b[2J")});
  report.pass(10s);
  CHECK(split_lines(report.take_printed()) ==
        Lines{"", "2021-01-01T00:00:00.000Z to 2021-01-01T00:00:10.000Z, 99th percentiles",
              "service   status  records  event_to_aggregator  aggregator_to_stream  stream_to_query  total  slow hop",
              "a\\x1B[2J  late          1                6.0 s                 20 ms             0 ms  6.0 s  "
              "event_to_aggregator"});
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
