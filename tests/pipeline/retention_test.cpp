// What removes a stream's records: time that has really passed, and disk_limit.

#include "pipeline/storage/disk_budget.h"
#include "tests/pipeline/buffer_rig.h"
#include "tests/pipeline/stored_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

const std::string kReader = R"(
  <source>
    @type stream
    stream s
    tag out
  </source>
)";

struct RetentionRig : BufferRig {
  static std::string with(std::string_view sources, std::string_view stream_options = "") {
    return fmt::format(R"(
      <stream s>
        {}
      </stream>
      <source>
        @type feed
      </source>
      {}
      <match in>
        @type stream
        stream s
      </match>
      <match **>
        @type capture
      </match>)",
                       stream_options, sources);
  }

  /// Reads the stream from its start, as a new consumer.
  size_t retained() {
    take_records();
    start(with(fmt::format(R"(
      <source>
        @type stream
        @id r{}
        stream s
        tag out
      </source>
    )",
                           ++readers)));
    return take_records().size();
  }
  void step_clock(Duration by) {
    clock.set(clock.now() + by);
    settle();
  }

  int readers = 0;
};

TEST_CASE_FIXTURE(RetentionRig,
                  "a clock that is ahead for a while expires nothing, and leaves no mark on later records") {
  start(with(""));
  feed_numbers(1, 100, "in");
  step_clock(48h);
  feed_numbers(101, 110, "in");
  pass(3s);
  SUBCASE("while running") {}
  SUBCASE("across a restart") { start(with("")); }
  step_clock(-48h);
  feed_numbers(111, 111, "in");
  CHECK(retained() == 111);

  dir.write("q.sql", R"(
    CREATE STREAM S ("n" INTEGER);
    CREATE PUMP P AS INSERT INTO OUT SELECT STREAM APPROXIMATE_ARRIVAL_TIME AS A FROM S WHERE "n" = 111)");
  start(with(R"(
    <source>
      @type stream_sql
      stream s
      files q.sql
    </source>
  )"));
  CHECK(take_records() == Lines{R"({"A":"2021-01-01 00:00:03.000"})"});
  pass(27h);
  CHECK(retained() == 0);
}

TEST_CASE_FIXTURE(RetentionRig, "a clock that is put right for good, either way, does not change when records expire") {
  start(with(""));
  feed_numbers(1, 10, "in");
  SUBCASE("forward") { step_clock(1000h); }
  SUBCASE("back") { step_clock(-1000h); }
  pass(1s);
  stop();
  clock.reboot();
  start(with(""));
  pass(23h);
  CHECK(retained() == 10);
  pass(2h);
  CHECK(retained() == 0);
}

TEST_CASE_FIXTURE(RetentionRig, "the time that a machine was off counts once its clock can be trusted") {
  start(with(""));
  feed_numbers(1, 10, "in");
  stop();
  clock.reboot();
  clock.set(clock.now() + 48h);
  start(with(""));
  pass(1min);
  CHECK(retained() == 10);
  size_t expected = 0;
  SUBCASE("the clock was right") {}
  SUBCASE("the clock was wrong") {
    step_clock(-48h);
    expected = 10;
  }
  pass(11min);
  CHECK(retained() == expected);
}

TEST_CASE_FIXTURE(RetentionRig, "the records of a halted query outlast their retention, unless expire_unread is set") {
  dir.write("q.sql", R"(
    CREATE STREAM S ("n" INTEGER);
    CREATE PUMP P AS INSERT INTO OUT SELECT STREAM "n" FROM S GROUP BY "n", STEP(S.ROWTIME BY INTERVAL '1' MINUTE))");
  const auto query = [](std::string_view limit) {
    return fmt::format(R"(
      <source>
        @type stream_sql
        stream s
        files q.sql
        state_limit {}
      </source>
    )",
                       limit);
  };
  std::string options;
  SUBCASE("by default") {}
  SUBCASE("as in Kinesis") { options = "expire_unread true"; }
  start(with(query("1k"), options));
  feed_numbers(1, 500, "in");
  CHECK(metric({"halted"}) == 1);
  pass(72h);
  start(R"(
    <system>
      root_dir $DIR/state
      without_source true
    </system>
  )" + with(query("1k"), options));
  pass(72h);
  start(with(query("1g"), options));
  pass(1min);
  CHECK(take_records().size() == (options.empty() ? 500 : 0));
  CHECK(metric({"dropped_total", "expired"}) == (options.empty() ? 0 : 500));
  pass(2s);
  CHECK(retained() == 0);
}

TEST_CASE_FIXTURE(RetentionRig, "under disk_limit, what every consumer has read goes first") {
  start(R"(
    <system>
      root_dir $DIR/state
      threads 0
      disk_limit 2m
    </system>
  )" + with(kReader));
  for (int n = 0; n < 100; ++n) {
    feed_numbers(n, n, "in", 100'000);
    REQUIRE(disk->size_under(dir / "state") <= 2 << 20);
  }
  CHECK(take_records().size() == 100);
  CHECK(metric({"dropped_total"}) == 0);
  CHECK(metric({"lagline_disk_used_bytes"}) == doctest::Approx(disk->size_under(dir / "state")).epsilon(0.001));
  CHECK(disk->size_under(dir / "state") > 1 << 20);
}

TEST_CASE_FIXTURE(BufferRig, "a chunk that disk_limit leaves no room to set aside waits") {
  dir.write("state/backup/old/chunk.jsonl", std::string(1 << 20, 'x'));
  start(R"(
    <system>
      root_dir $DIR/state
      threads 0
      disk_limit 1m
    </system>
  )" + config("flush_mode immediate"));
  far.status = Peer::Status::Refusing;
  feed_numbers(1, 3);
  CHECK(waiting() == 3);
  CHECK(backlog()->why == "cannot set 3 records aside: disk_limit 1.0 MiB leaves no room");
  std::filesystem::remove_all(dir / "state/backup/old");
  pass(2s);
  pass(2s);
  CHECK(dropped("unrecoverable") == 3);
  CHECK(files_in("state/backup/out").size() == 1);
}

TEST_CASE("the default disk_limit is the file system less a reserve, and time to full follows the growth") {
  constexpr uint64_t kGiB = 1 << 30;
  ManualClock clock;
  DiskBudget budget(std::nullopt, clock);
  budget.update({10 * kGiB, 4 * kGiB}, 1, 0);
  CHECK(budget.limit() == 4 * kGiB - kGiB / 2);
  budget.update({100 * kGiB, 100 << 20}, 1, 0);
  CHECK(budget.limit() == 50 << 20);
  CHECK(!budget.usage().time_to_full);

  DiskBudget capped(4 * kGiB + (192 << 20), clock);
  capped.update({}, 1, 0);
  clock.advance(100s);
  capped.charge(kGiB);
  CHECK(capped.usage().time_to_full == 300s);
  capped.update({}, 1, kGiB);
  CHECK(!capped.usage().time_to_full);
}

TEST_CASE_FIXTURE(Stored, "a clock that is set back and then put right leaves ROWTIME right") {
  dir.write("q.sql", "CREATE STREAM S (N INTEGER); CREATE PUMP P AS INSERT INTO W SELECT STREAM N FROM S");
  start(stream_with() + kIntoStream + R"(
    <source>
      @type stream_sql
      stream s
      files q.sql
    </source>
  )" + kCaptureOut);
  feed_batches(1, 1);
  const std::string first = take_events().at(0);
  clock.set(clock.now() - 1h);
  settle();
  pass(1h);
  feed_batches(1, 1);
  constexpr size_t kToTheMinute = 16;
  CHECK(take_events().at(0).substr(0, kToTheMinute) == first.substr(0, kToTheMinute));
}

}  // namespace
}  // namespace lagline::test
