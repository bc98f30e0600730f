// A buffer whose peer is slow, down or refusing: retries, <secondary>, and what happens when it is full.

#include <algorithm>
#include <future>
#include <thread>

#include "pipeline/buffer/figures.h"
#include "tests/pipeline/buffer_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(BufferRig, "retries back off, keep their order and their id, and hurry on USR1") {
  start(config("flush_mode immediate\nretry_max_interval 5"));
  far.status = Peer::Status::Down;
  feed_numbers(1, 1);
  feed_numbers(2, 2);
  std::vector<int> seconds;
  for (int second = 1; second <= 18; ++second) {
    const int before = far.tries;
    pass(1s);
    if (far.tries > before) seconds.push_back(second);
  }
  CHECK(seconds == std::vector{1, 3, 7, 12, 17});
  CHECK(std::set(far.ids.begin(), far.ids.end()).size() == 1);
  CHECK(backlog()->failing);
  CHECK(backlog()->why == "the peer is down");
  CHECK(metric({"lagline_buffer_retries_total"}) == 6);
  const BufferFigures figures = BufferRig::figures();
  CHECK(figures.retry->steps == 6);
  CHECK(figures.retry->next_time == clock.now() + 4s);
  CHECK(figures.queue_length + figures.stage_length == 2);
  far.status = Peer::Status::Up;
  flush();
  CHECK(sent() == Lines{"1", "2"});
  CHECK(metric({"lagline_buffer_retrying"}) == 0);
}

TEST_CASE_FIXTURE(BufferRig, "at a retry limit the queue is set aside on disk") {
  std::string limit;
  SUBCASE("of times") { limit = "retry_max_times 2"; }
  SUBCASE("of time") { limit = "retry_timeout 3\n@type memory"; }
  start(config("flush_mode immediate\n" + limit));
  far.status = Peer::Status::Down;
  feed("a\"b", {R"({"n":1})"});
  feed_numbers(2, 3);
  pass(1s);
  CHECK(waiting() == 3);
  pass(2s);
  CHECK(dropped("retry_limit") == 3);
  CHECK(counters_agree());
  CHECK(files_in("state/backup/out").size() == 2);
  const std::string path = "state/backup/out/" + far.ids.front() + ".jsonl";
  CHECK(dir.read(path).starts_with(R"({"time":"2021-01-01T00:00:00.000000000Z","tag":"a\"b","record":{"n":1},"id":")"));
  CHECK(logged("is set aside in $DIR/" + path));
}

TEST_CASE_FIXTURE(BufferRig, "retry_forever outlasts the limits") {
  start(config("flush_mode immediate\nretry_forever true\nretry_max_times 1"));
  far.status = Peer::Status::Down;
  feed_numbers(1, 1);
  for (int i = 0; i < 20; ++i) pass(1000h);
  CHECK(far.tries == 21);
  CHECK(waiting() == 1);
}

TEST_CASE_FIXTURE(BufferRig, "by default records wait for ever, and are sent soon after the peer is back") {
  start(config("flush_mode immediate"));
  far.status = Peer::Status::Down;
  feed_numbers(1, 1);
  for (int i = 0; i < 30; ++i) pass(24h);
  far.status = Peer::Status::Up;
  pass(30s);
  CHECK(sent() == Lines{"1"});
  CHECK(dropped() == 0);
}

TEST_CASE_FIXTURE(BufferRig, "a step of the clock uses up no retry_timeout") {
  start(config("flush_mode immediate\nretry_timeout 1h"));
  far.status = Peer::Status::Down;
  feed_numbers(1, 1);
  clock.set(clock.now() + 48h);
  pass(3s);
  CHECK(waiting() == 1);
}

TEST_CASE_FIXTURE(BufferRig, "a retry holds only the records without a mark, and only refused ones are set aside") {
  start(config("flush_interval 1s"));
  feed_numbers(1, 2);
  feed_numbers(3, 5);
  far.on_send = [&](Chunk& chunk) {
    chunk.mark_delivered(0);
    chunk.mark_refused(2, "too long");
    fail("the link broke");
  };
  pass(1s);
  far.on_send = [&](Chunk& chunk) {
    CHECK(chunk.record_count() == 3);
    chunk.mark_refused(2, "too long");
  };
  pass(1s);
  CHECK(sent() == Lines{"2 4 5"});
  CHECK(metric({"records_out_total", "\"out\""}) == 3);
  CHECK(dropped("unrecoverable") == 2);
  const Lines kept = split_lines(dir.read("state/backup/out/" + files_in("state/backup/out").at(0)));
  REQUIRE(kept.size() == 2);
  CHECK(kept[0].find(R"("n":3)") != std::string::npos);
  CHECK(kept[1].find(R"("n":5)") != std::string::npos);
}

TEST_CASE_FIXTURE(BufferRig, "a secondary takes over at its threshold, and takes refused chunks at once") {
  start(config("flush_mode immediate\nretry_timeout 100\nretry_type periodic\nretry_wait 30", "", R"(
    <secondary>
      @type capture
    </secondary>
  )"));
  far.status = Peer::Status::Down;
  feed("app", {R"({"n":1})"});
  for (const Duration step : {30s, 30s, 19s}) pass(step);
  CHECK(take_records().empty());
  pass(1s);
  CHECK(take_events() == Lines{R"(2021-01-01T00:00:00.000Z app {"n":1})"});
  far.status = Peer::Status::Refusing;
  feed("app", {R"({"n":2})"});
  CHECK(take_records() == Lines{R"({"n":2})"});
  CHECK(dropped("secondary") == 2);
  CHECK(metric({"records_out_total", "capture"}) == 2);
  CHECK(counters_agree());
}

TEST_CASE_FIXTURE(BufferRig, "a refused chunk goes to secondary_file, else is set aside, else is counted") {
  far.status = Peer::Status::Refusing;
  const auto refuse_one = [&](const std::string& options, const std::string& directory) {
    const std::string secondary = fmt::format(R"(
      <secondary>
        @type secondary_file
        directory {}
      </secondary>
    )",
                                              directory);
    start(config("flush_mode immediate\n" + options, "tag", secondary));
    feed("app", {R"({"n":1})"});
  };
  CHECK(errors_in(R"(
    <match>
      @type secondary_file
      directory d
    </match>
  )")
            .ends_with("use file here"));
  refuse_one("", "$DIR/${tag}");
  CHECK(dir.read("app/dump.bin.0").ends_with("\tapp\t{\"n\":1}\n"));
  refuse_one("disable_chunk_backup true", "$DIR/app/dump.bin.0/in-a-file");
  CHECK(dropped("unrecoverable") == 1);
  CHECK(files_in("state/backup/out").empty());
  refuse_one("", "$DIR/app/dump.bin.0/in-a-file");
  CHECK(files_in("state/backup/out").size() == 1);
}

TEST_CASE_FIXTURE(BufferRig, "a full buffer is flushed at once, whatever its mode") {
  for (const std::string action : {"throw_exception", "block", "drop_oldest_chunk"}) {
    start(config("flush_mode lazy\ntotal_limit_size 1k\nchunk_limit_size 1m\noverflow_action " + action));
    for (int n = 1; n <= 20; ++n) {
      feed_numbers(n, n, "app", 200);
      CHECK(metric({"lagline_buffer_bytes"}) <= 1024);
    }
    CHECK(sent().size() == 5);
    CHECK(dropped() == 0);
  }
}

TEST_CASE_FIXTURE(BufferRig, "drop_oldest_chunk counts what it drops, which stays dropped") {
  const std::string text = config("total_limit_size 1k\nchunk_limit_records 1\noverflow_action drop_oldest_chunk");
  start(text);
  far.status = Peer::Status::Down;
  for (int n = 1; n <= 7; ++n) feed_numbers(n, n, "app", 200);
  CHECK(dropped("overflow") == 3);
  CHECK(counters_agree());
  far.status = Peer::Status::Up;
  start(text);
  CHECK(sent() == Lines{"4", "5", "6", "7"});
}

TEST_CASE_FIXTURE(BufferRig, "records that came while the clock was ahead do not wait for their time slot") {
  start(config("timekey 1m\ntimekey_wait 0", "time"));
  clock.set(clock.now() + 48h);
  feed_numbers(1, 2);
  clock.set(clock.now() - 48h);
  SUBCASE("in the same run") { settle(); }
  SUBCASE("after a crash") { start(config("timekey 1m\ntimekey_wait 0", "time")); }
  CHECK(sent() == Lines{"1 2"});
}

TEST_CASE_FIXTURE(BufferRig, "a full buffer holds its source, in the output's name, until there is room") {
  start(config("total_limit_size 1k"));
  far.status = Peer::Status::Down;
  feed_numbers(1, 1, "app", 600);
  auto feeding = std::async(std::launch::async, [&] { feed_numbers(2, 2, "app", 600); });
  const TaskStats& source = *std::ranges::find(far.components->task_stats, Role::Input, &TaskStats::role);
  while (metric({"buffer_full"}) == 0) std::this_thread::sleep_for(1ms);
  CHECK(source.hold()->output == "out");
  CHECK(backlog()->records == 1);
  far.status = Peer::Status::Up;
  clock.advance(1s);
  feeding.get();
  flush();
  CHECK(sent() == Lines{"1", "2"});
}

TEST_CASE_FIXTURE(BufferRig, "--once sends everything, on several threads, or fails and keeps it") {
  const auto once = [&](const std::string& options) {
    std::string text = config(options);
    text.replace(text.find("feed"), 4, R"(tail
      path $DIR/in.log
      read_from_head true
      tag a
      <parse>
        @type json
      </parse>
    )");
    return error_of([&] { run_once(text); });
  };
  dir.write("in.log", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
  far.status = Peer::Status::Down;
  CHECK(once("@type memory") == "out cannot deliver 3 records, which stay in its buffer: the peer is down");
  far.status = Peer::Status::Up;
  CHECK(once("flush_thread_count 3\nchunk_limit_records 1") == "no error");
  std::ranges::sort(far.chunks);
  CHECK(sent() == Lines{"1", "2", "3"});
}

TEST_CASE_FIXTURE(BufferRig, "the backlog can be read during a send") {
  start(config("flush_mode immediate"));
  std::optional<Backlog> seen;
  far.on_send = [&](Chunk& chunk) {
    CHECK(chunk.record_count() == 2);
    seen = backlog();
    clock.advance(21s);
  };
  feed_numbers(1, 2);
  CHECK(seen->why == "its send has not finished");
  CHECK(logged("sending a chunk took 21.0 s"));
}

}  // namespace
}  // namespace lagline::test
