// One tag's buffer is full.

#include "formats/text.h"
#include "tests/pipeline/buffer_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// Files named *.slow go through a small buffer, and the others need none.
struct TwoKindsOfTags : BufferRig {
  static constexpr std::string_view kConfig = R"(
    <source>
      @type tail
      path $DIR/logs/*
      tag *
      read_from_head true
      read_lines_limit 10
      format json
    </source>
    <match **.slow **.slow.*>
      @type remote
      @id out
      <buffer>
        total_limit_size 2k
        retry_type periodic
        flush_mode immediate
      </buffer>
    </match>
    <match **>
      @type capture
    </match>)";

  void write(std::string_view name, int count) {
    std::string text;
    for (; count > 0; --count)
      text += fmt::format("{{\"n\":{},\"p\":\"{:50}\"}}\n", numbers.emplace_back(std::to_string(numbers.size())), "");
    dir.append(fmt::format("logs/{}", name), text);
  }

  Lines numbers_sent() {
    Lines all;
    for (const std::string& chunk : sent()) {
      for (const std::string_view number : split(chunk, ' ')) all.emplace_back(number);
    }
    return all;
  }

  void recover() {
    far.status = Peer::Status::Up;
    for (int step = 0; step < 200; ++step) pass(25ms);
  }

  Lines numbers;
};

TEST_SUITE_BEGIN("tail");

TEST_CASE_FIXTURE(TwoKindsOfTags, "other tags go on while one's buffer is full, and its rotations stay in order") {
  far.status = Peer::Status::Down;
  write("a.slow", 100);
  start(kConfig);
  for (int round = 1; round <= 3; ++round) {
    std::filesystem::rename(dir / "logs/a.slow", dir / fmt::format("logs/a.slow.2026120{}", round));
    write("a.slow", 20);
    dir.append("logs/quick", "{}\n");
    pass(10s);
    CHECK(take_records() == Lines{"{}"});
    CHECK(metric({"lagline_buffer_bytes"}) < 4096);
  }
  SUBCASE("while running") {}
  SUBCASE("over a stop") {
    const double buffered = waiting();
    reload(kConfig);
    CHECK(waiting() == buffered);
  }
  recover();
  CHECK(numbers_sent() == numbers);
}

TEST_CASE_FIXTURE(TwoKindsOfTags, "many files that wait for room are all read in the end") {
  far.status = Peer::Status::Down;
  for (int file = 0; file < 300; ++file) write(fmt::format("{}.slow", file), 1);
  start(kConfig);
  pass(1s);
  CHECK(waiting() < 50);
  recover();
  CHECK(numbers_sent().size() == 300);
}

TEST_CASE_FIXTURE(TwoKindsOfTags, "--once waits for room") {
  write("a.slow", 100);
  run_once(kConfig);
  CHECK(numbers_sent() == numbers);
}

TEST_CASE_FIXTURE(TwoKindsOfTags, "a stop keeps the unread lines of deleted files, without overfilling the buffer") {
  far.status = Peer::Status::Down;
  write("a.slow", 100);
  start(kConfig);
  for (int round = 1; round <= 3; ++round) {
    pass(1s);
    write("a.slow", 20);
    // The last deletion comes too late for a rescan before the stop.
    std::filesystem::remove(dir / "logs/a.slow");
    write("a.slow", 20);
  }
  SUBCASE("reloads") {
    for (int round = 0; round < 3; ++round) reload(kConfig);
  }
  SUBCASE("a stop, and then a crash") {
    stop();
    start(kConfig);
    pass(10s);
    crash();
    start(kConfig);
  }
  CHECK(metric({"lagline_buffer_bytes"}) < 4096);
  CHECK(metric({"lagline_tail_deleted_bytes"}) > 0);
  recover();
  CHECK(numbers_sent() == numbers);
  pass(6s);
  pass(1s);
  CHECK(metric({"event=\"gap\""}) == 0);
  CHECK(std::filesystem::is_empty(dir / "state/spool"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
