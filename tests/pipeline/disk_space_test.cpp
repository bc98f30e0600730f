// How much room the state takes, and what happens when room or descriptors run out.

#include "tests/pipeline/stored_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a log stays small at ten lines a second, when each commit holds one") {
  for_streams_and_buffers([](Stored& stored) {
    std::mt19937_64 random(1);
    stored.start(stored.keeping());
    size_t input = 0;
    for (int line = 0; line < 600; ++line) {
      stored.fed.push_back(fmt::format(
          R"({{"ts":"2021-01-01T00:00:{:02}.{}00+0900","seq":{},"host":"web-{:02}","service":"checkout","level":"info",)"
          R"("user_id":"u{:06}","http":{{"method":"GET","path":"/api/v2/items/{}","status":200}},"duration_ms":{}.25,)"
          R"("message":"no cached copy, asking upstream"}})",
          line / 10, line % 10, line, random() % 40, random() % 100'000, random() % 1'000'000, random() % 100));
      input += stored.fed.back().size() + 1;
      stored.feed("in", {stored.fed.back()});
      stored.clock.advance(100ms + Duration(random() % 100'000));
    }
    const auto files = stored.memory.files();
    CHECK(files.at(paths_with(files, ".log").at(0)).size() < input * (stored.in_buffer ? 36 : 28) / 100);
    CHECK(stored.recover(files) == stored.fed);
  });
}

TEST_CASE_FIXTURE(Stored, "retention that removes unread records says how many, and is no damage") {
  start(stream_with("retention 100s") + kIntoStream + kFromStream + kCaptureOut);
  start(stream_with("retention 100s") + kIntoStream);
  feed_batches(3, 5);
  pass(200s);
  feed_batches(1, 2);
  start(stream_with("retention 100s") + kFromStream + kCaptureOut);
  CHECK(take_records() == Lines{fed.end() - 2, fed.end()});
  CHECK(dropped("expired") == 15);
  CHECK(dropped("") == 15);
  CHECK(take_log().find("15 records of stream s were removed before they were read") != std::string::npos);
}

/// With the right amount of room a frame fits, and then the journal's note of it does not.
void for_each_room_left(const std::function<void(Stored&, size_t)>& test) {
  for (size_t room = 0; room <= 240; room += 40) {
    CAPTURE(room);
    Stored stored;
    test(stored, room);
  }
}

TEST_CASE("a disk that a stream has filled empties by retention, also after a restart") {
  for_each_room_left([](Stored& stored, size_t room) {
    const std::string config = stream_with("retention 100s") + kIntoStream + kFromStream + kCaptureOut +
                               R"(
      <source>
        @type tail
        path $DIR/app.log
        pos_file $DIR/pos
        tag out
        format json
      </source>
    )";
    stored.start(config);
    stored.feed_batches(1, 5, 10'000);
    stored.memory.capacity = stored.memory.used() + room;
    stored.start(config);
    bool acknowledged = false;
    stored.feed("in", {R"({"n":"late"})"}, [&] { acknowledged = true; });
    stored.pass(5s);
    CHECK(!acknowledged);
    CHECK(stored.status().find("No space left on device") != std::string::npos);
    CHECK(stored.metric({"records_waiting", "type=\"feed\""}) == 1);
    stored.pass(100s);
    stored.pass(1s);
    CHECK(acknowledged);
    CHECK(stored.take_records().back() == R"({"n":"late"})");
    CHECK(stored.metric({"lagline_health_problems"}) == 0);
  });
}

TEST_CASE("a disk that a buffer has filled empties once its output works again") {
  for_each_room_left([](Stored& stored, size_t room) {
    stored.while_printing = [] { fail("the output is down"); };
    stored.start(buffered_printing("flush_mode immediate\nretry_max_interval 1\ntotal_limit_size 640k"));
    stored.feed_batches(1, 2, 20'000);
    stored.memory.capacity = stored.memory.used() + room;
    stored.feed_batches(1, 1);
    CHECK(stored.metric({"records_waiting", "category=\"output\""}) == 3);
    stored.while_printing = {};
    for (int second = 0; second < 15; ++second) stored.pass(1s);
    CHECK(split_lines(stored.take_printed()) == stored.fed);
    CHECK(stored.metric({"lagline_health_problems"}) == 0);
  });
}

TEST_CASE_FIXTURE(Stored, "a pos_file on a full disk holds up no record, and is written once there is room") {
  dir.write("app.log", "{\"n\":1}\n");
  std::filesystem::create_symlink("/dev/full", dir / ".pos.new");
  start(R"(
      <source>
        @type tail
        path $DIR/app.log
        read_from_head true
        pos_file $DIR/pos
        tag out
        format json
      </source>
    )" + kCaptureOut);
  CHECK(take_records() == Lines{R"({"n":1})"});
  CHECK(metric({"events_total", "pos_file_error"}) == 1);
  std::filesystem::remove(dir / ".pos.new");
  pass(2s);
  CHECK(std::filesystem::exists(dir / "pos"));
}

TEST_CASE_FIXTURE(Stored, "without descriptors, readers and the commit wait and then carry on") {
  start(keeping() + kFromStream + kCaptureOut);
  memory.is_out_of_descriptors = true;
  feed_batches(1, 2, 20'000);
  memory.is_out_of_descriptors = false;
  pass(1s);
  CHECK(take_records() == fed);

  const auto read_so_far = std::ssize(fed);
  start(keeping() + kFromStream + kCaptureOut);
  feed_batches(1, 1);
  memory.is_out_of_descriptors = true;
  feed_batches(4, 2, 20'000);
  pass(10s);
  CHECK(status().find("Too many open files") != std::string::npos);
  memory.is_out_of_descriptors = false;
  pass(1s);
  CHECK(take_records() == Lines{fed.begin() + read_so_far, fed.end()});
}

}  // namespace
}  // namespace lagline::test
