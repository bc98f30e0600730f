#include "pipeline/stream/shard_map.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

std::string config_with(std::string_view sources, int shards = 2) {
  return fmt::format(
      R"(
      <stream s>
        shards {}
      </stream>
      <source>
        @type feed
      </source>
      {}
      <match in>
        @type stream
        stream s
        partition_key k
      </match>
      <match **>
        @type capture
      </match>
    )",
      shards, sources);
}

const std::string kSql = R"(
  <source>
    @type stream_sql
    stream s
    files q.sql
  </source>
)";

void write_query(const Rig& rig, std::string_view select) {
  rig.dir.write("q.sql",
                fmt::format("CREATE STREAM S (K VARCHAR(8), N INTEGER); CREATE PUMP P AS INSERT INTO OUT {}", select));
}

constexpr std::string_view kTumblingSum =
    "SELECT STREAM SUM(N) AS N FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '10' SECOND)";

TEST_CASE("keys go to the shards that Kinesis would choose") {
  CHECK(to_decimal(hash_key_of("a")) == "16955237001963240173058271559858726497");
  CHECK(to_decimal(hash_key_of("東京")) == "149515463373044655254931301471039124530");
  const auto shards_of = [](std::string_view key) {
    std::string shards;
    for (const uint32_t count : {2, 3, 4}) {
      ShardMap map;
      map.divide_evenly(count);
      shards += std::to_string(map.shard_for(hash_key_of(key)));
    }
    return shards;
  };
  CHECK(shards_of("a") == "000");
  CHECK(shards_of("b") == "112");
  CHECK(shards_of("東京") == "011");

  ShardMap six;
  six.divide_evenly(6);
  CHECK(to_decimal(six.shards()[5].first) == "283568639100782052886145506193140176210");
  CHECK(to_decimal(six.shards()[5].last) == "340282366920938463463374607431768211455");
}

TEST_CASE("a stored shard map is refused unless its open shards cover every key once") {
  // Each range is the upper halves of its first and last key.
  const auto restore = [](const std::vector<std::pair<uint64_t, uint64_t>>& ranges) {
    ByteWriter out;
    out.varint(ranges.size());
    for (const auto& [first, last] : ranges) {
      for (const uint64_t number : {first, uint64_t{0}, last, UINT64_MAX, uint64_t{1}}) out.varint(number);
    }
    ByteReader in(out.view());
    return error_of([&] { ShardMap().restore(in, {}); });
  };
  const std::string refusal = "stored data is cut short or malformed";
  CHECK(restore({{0, 4}, {5, UINT64_MAX}}) == "no error");
  CHECK(restore({}) == refusal);
  CHECK(restore({{0, 4}}) == refusal);
  CHECK(restore({{0, 4}, {6, UINT64_MAX}}) == refusal);
  CHECK(restore({{0, 5}, {5, UINT64_MAX}}) == refusal);
}

TEST_CASE("a consumer starts where start_from says, and then resumes") {
  Rig rig;
  rig.start(config_with(""));
  rig.feed("in", {R"({"n":1})"});
  rig.pass(10s);
  rig.feed("in", {R"({"n":2})"});
  rig.stop();
  const auto source = [](std::string_view tag, std::string_view start) {
    return fmt::format(R"(
      <source>
        @type stream
        stream s
        tag {}.*
        start_from {}
      </source>
    )",
                       tag, start);
  };
  rig.start(config_with(source("all", "trim_horizon")));
  CHECK(rig.take_events() ==
        Lines{R"(2021-01-01T00:00:00.000Z all.in {"n":1})", R"(2021-01-01T00:00:10.000Z all.in {"n":2})"});
  rig.start(config_with(source("some", "2021-01-01T00:00:05Z")));
  CHECK(rig.take_records() == Lines{R"({"n":2})"});
  rig.start(config_with(source("new", "now")));
  CHECK(rig.take_records().empty());

  rig.start(config_with(""));
  rig.feed("in", {R"({"n":3})"});
  rig.start(config_with(source("new", "now") + source("all", "trim_horizon")));
  CHECK(rig.take_records() == Lines{R"({"n":3})", R"({"n":3})"});
}

TEST_CASE("SQL sees each record's shard, key and arrival, also after the shards have changed") {
  Rig rig;
  write_query(rig, "SELECT STREAM SHARD_ID, PARTITION_KEY, APPROXIMATE_ARRIVAL_TIME AS A, ROWTIME AS R FROM S");
  rig.start(config_with(""));
  rig.feed("in", {R"({"k":"b"})"});
  rig.clock.advance(3s);
  rig.start(config_with(kSql, 4));
  rig.feed("in", {R"({"k":"b"})"});
  CHECK(
      rig.take_records() ==
      Lines{
          R"({"SHARD_ID":"shardId-000000000001","PARTITION_KEY":"b","A":"2021-01-01 00:00:00.000","R":"2021-01-01 00:00:03.000"})",
          R"({"SHARD_ID":"shardId-000000000004","PARTITION_KEY":"b","A":"2021-01-01 00:00:03.000","R":"2021-01-01 00:00:03.000"})"});
}

TEST_CASE("the inputs _001 and _002 share the shards") {
  Rig rig;
  rig.dir.write("q.sql",
                "CREATE STREAM S_001 (K VARCHAR(8)); CREATE PUMP P AS INSERT INTO OUT "
                "SELECT STREAM K, 1 AS I FROM S_001 UNION ALL SELECT STREAM K, 2 FROM S_002");
  rig.start(config_with(kSql));
  rig.feed("in", {R"({"k":"a"})", R"({"k":"b"})"});
  CHECK(rig.take_records() == Lines{R"({"K":"a","I":1})", R"({"K":"b","I":2})"});
}

TEST_CASE("a window closes by the clock, and outlives a stop") {
  Rig rig;
  write_query(rig, kTumblingSum);
  rig.start(config_with(kSql));
  rig.feed("in", {R"({"n":1})", R"({"n":2})"});
  rig.stop();
  rig.start(config_with(kSql));
  rig.feed("in", {R"({"n":4})"});
  rig.pass(9999ms);
  CHECK(rig.take_events().empty());
  rig.pass(1ms);
  CHECK(rig.take_events() == Lines{R"(2021-01-01T00:00:10.000Z sql.OUT {"N":7})"});
}

TEST_CASE("a failing row goes to error_stream, and the rest go on") {
  Rig rig;
  write_query(rig, "SELECT STREAM 6 / N AS Q FROM S");
  rig.start(config_with(kSql));
  rig.feed("in", {R"({"n":"x","y":1})", R"({"n":0})", R"({"n":3})"});
  const Lines events = rig.take_events();
  REQUIRE(events.size() == 3);
  CHECK(events[0] ==
        R"(2021-01-01T00:00:00.000Z sql.error_stream {"ERROR_TIME":"2021-01-01 00:00:00.000",)"
        R"("ERROR_LEVEL":"WARNING","ERROR_NAME":"Coercion error","MESSAGE":"column N: \"x\" is not a valid INTEGER",)"
        R"("DATA_ROWTIME":"2021-01-01 00:00:00.000","DATA_ROW":"7B226E223A2278222C2279223A317D","PUMP_NAME":"null"})");
  CHECK(events[1].find(R"("MESSAGE":"division by zero")") != std::string::npos);
  CHECK(events[2].ends_with(R"(sql.OUT {"Q":2})"));
  CHECK(rig.metric({"dropped_total", "stream_sql"}) == 2);
}

TEST_CASE("a query that outgrows state_limit halts, names its pump, and loses nothing") {
  Rig rig;
  write_query(rig, "SELECT STREAM COUNT(DISTINCT N) AS C FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '10' SECOND)");
  rig.start(config_with(R"(
    <source>
      @type stream_sql
      stream s
      files q.sql
      state_limit 2k
    </source>
  )"));
  Lines records;
  while (records.size() < 100) records.push_back(fmt::format(R"({{"n":{}}})", records.size()));
  rig.feed("in", records);
  rig.pass(10s);
  CHECK(rig.take_log().find("the pump P takes the query's state past state_limit 2.0 KiB") != std::string::npos);
  CHECK(rig.take_records().empty());
  rig.stop();
  rig.start(config_with(kSql));
  rig.pass(10s);
  CHECK(rig.take_records() == Lines{R"({"C":100})"});
}

TEST_CASE("a row does not cost a copy of a large state, and a crash between snapshots changes no row") {
  MemoryDisk disk;
  Rig rig;
  rig.disk = &disk;
  write_query(rig, "SELECT STREAM SUM(N) OVER (RANGE INTERVAL '10' SECOND PRECEDING) AS N FROM S");
  rig.start(config_with(kSql));
  rig.feed("in", Lines(5000, R"({"n":1})"));
  CHECK(rig.take_records().back() == R"({"N":5000})");
  for (int second = 1; second <= 14; ++second) {
    rig.pass(1s);
    disk.bytes_written = 0;
    rig.feed("in", {R"({"n":1})"});
    CHECK(disk.bytes_written < 2000);
    CHECK(rig.take_records() == Lines{fmt::format(R"({{"N":{}}})", second <= 10 ? 5000 + second : 11)});
    if (second % 4 == 0) rig.start(config_with(kSql));
  }
}

TEST_CASE("what a query has read leaves the page cache") {
  MemoryDisk disk;
  Rig rig;
  rig.disk = &disk;
  write_query(rig, kTumblingSum);
  rig.start(config_with(kSql));
  for (int i = 0; i < 32; ++i) rig.feed("in", {fmt::format(R"({{"n":1,"p":"{}"}})", noise(512 << 10, i))});
  CHECK(disk.used() > 16 << 20);
  CHECK(disk.cached() < 9 << 20);
}

}  // namespace
}  // namespace lagline::test
