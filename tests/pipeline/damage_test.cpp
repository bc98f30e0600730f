// What a start makes of damaged state, and what happens while the disk is full or the clock is wrong.

#include <algorithm>

#include "formats/text.h"
#include "pipeline/storage/frame.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

const std::string kIntoStream = kFeed + "<match in>\n@type stream\nstream s\n</match>\n";
const std::string kFromStream = "<source>\n@type stream\nstream s\ntag out\n</source>\n";
const std::string kCaptureOut = "<match out sql.**>\n@type capture\n</match>\n";

std::string stream_with(std::string_view options = "") { return fmt::format("<stream s>\n{}\n</stream>\n", options); }

std::string buffered_printing(std::string_view options) {
  return fmt::format(
      "{}<match in>\n@type stdout\n@id out\nformat json\n<buffer>\n@type file\nchunk_limit_size "
      "400k\n{}\n</buffer>\n</match>\n",
      kFeed, options);
}

/// Numbered records, kept in a stream or in a buffer until they are asked for.
struct Stored : Rig {
  MemoryDisk memory;
  Lines fed;
  std::string log;
  bool in_buffer = false;

  Stored() { disk = &memory; }
  ~Stored() { crash(); }

  [[nodiscard]] std::string keeping() const {
    return in_buffer ? buffered_printing("flush_mode lazy\ntotal_limit_size 640k")
                     : stream_with("retention_size 640k") + kIntoStream;
  }

  void feed_batches(int batches, int records, size_t padding = 0) {
    for (int batch = 0; batch < batches; ++batch) {
      const auto first = std::ssize(fed);
      for (int i = 0; i < records; ++i)
        fed.push_back(fmt::format(R"({{"n":{},"p":"{:{}}"}})", fed.size(), "", padding));
      feed("in", {fed.begin() + first, fed.end()});
    }
  }

  std::map<std::string, std::string> fill(int batches, int records, size_t padding = 0) {
    start(keeping());
    feed_batches(batches, records, padding);
    crash();
    return memory.files();
  }

  Lines recover(const std::map<std::string, std::string>& files) {
    crash();
    memory.restore(files);
    take_log();
    start(in_buffer ? keeping() : keeping() + kFromStream + kCaptureOut);
    flush();
    log = take_log();
    return in_buffer ? split_lines(take_printed()) : take_records();
  }

  [[nodiscard]] bool said(std::string_view text) const { return log.find(text) != std::string::npos; }
  double dropped(const std::string& reason) { return metric({"dropped_total", reason}); }

  [[nodiscard]] Lines set_aside_files() const {
    Lines contents;
    for (const auto& [path, bytes] : memory.files()) {
      if (path.find("/damaged/") != std::string::npos) contents.push_back(bytes);
    }
    return contents;
  }
};

Lines paths_with(const std::map<std::string, std::string>& files, std::string_view ending) {
  Lines paths;
  for (const auto& [path, bytes] : files) {
    if (path.ends_with(ending)) paths.push_back(path);
  }
  return paths;
}

/// Where each record of a segment starts and ends, and where its frame's own head does.
struct RecordSpan {
  size_t frame, head_end, start, end;
};

std::vector<RecordSpan> spans_in(std::string_view segment) {
  std::vector<RecordSpan> spans;
  for (size_t frame = kPreambleSize; frame < segment.size();) {
    const size_t frame_end = frame + kFrameHeaderSize + ByteReader(segment.substr(frame + 4)).fixed<uint32_t>();
    const auto after = [&](size_t part) { return part + size_of_intact_part(segment.substr(part)); };
    const size_t head_end = after(frame + kFrameHeaderSize);
    for (size_t at = head_end; at < frame_end; at = after(at)) spans.push_back({frame, head_end, at, after(at)});
    frame = frame_end;
  }
  return spans;
}

void for_streams_and_buffers(const std::function<void(Stored&)>& test) {
  for (const bool in_buffer : {false, true}) {
    CAPTURE(in_buffer);
    Stored stored;
    stored.in_buffer = in_buffer;
    test(stored);
  }
}

TEST_CASE("one flipped byte, anywhere in any file, costs nothing and is reported") {
  for_streams_and_buffers([](Stored& stored) {
    const auto intact = stored.fill(2, 2);
    for (const std::string& path : paths_with(intact, "")) {
      const std::string& bytes = intact.at(path);
      for (size_t at = kPreambleSize; at < bytes.size(); at += is_sanitized() ? 17 : 1) {
        INFO(path, " at ", at);
        auto files = intact;
        files[path][at] = static_cast<char>(bytes[at] ^ (1 + at % 255));
        REQUIRE(stored.recover(files) == stored.fed);
        if (path.ends_with("committed")) continue;
        REQUIRE_MESSAGE(stored.said(fmt::format("1 byte at offset {}: a wrong byte", at)), stored.log);
      }
    }
  });
}

TEST_CASE("zeroed or cut-off bytes cost just the records that they touch, which are counted and set aside") {
  for_streams_and_buffers([](Stored& stored) {
    const auto intact = stored.fill(3, 6, 30);
    const std::string path = paths_with(intact, ".log").at(0);
    const std::string& bytes = intact.at(path);
    const std::vector<RecordSpan> spans = spans_in(bytes);
    for (size_t from = kPreambleSize; from < bytes.size(); from += is_sanitized() ? 61 : 7) {
      for (const bool is_cut : {false, true}) {
        INFO("from ", from, is_cut ? ", cut" : ", overwritten");
        const size_t to = is_cut ? bytes.size() : std::min(from + 70, bytes.size());
        if (to - from < 2) continue;
        auto files = intact;
        files[path].replace(from, to - from, is_cut ? 0 : to - from, '\xAA');
        const auto is_hit = [&](size_t start, size_t end) { return from < end && start < to; };
        Lines untouched;
        for (size_t i = 0; i < spans.size(); ++i) {
          if (!is_hit(spans[i].start, spans[i].end) && !is_hit(spans[i].frame, spans[i].head_end)) {
            untouched.push_back(stored.fed[i]);
          }
        }
        // What is hit in just one byte is mended, so there may be more.
        const Lines found = stored.recover(files);
        const auto by_number = [](const std::string& record) { return std::stoi(record.substr(5)); };
        REQUIRE(std::ranges::includes(found, untouched, {}, by_number, by_number));
        REQUIRE(
            std::ranges::all_of(found, [&](const auto& record) { return record == stored.fed.at(by_number(record)); }));
        REQUIRE(stored.dropped("damaged") == stored.fed.size() - found.size());
        REQUIRE(stored.said("are damaged or missing"));
        size_t kept = 0;
        for (const std::string& copy : stored.set_aside_files()) kept += std::ranges::count(copy, '\xAA');
        if (!is_cut) REQUIRE(kept + 2 >= to - from);
      }
    }
  });
}

TEST_CASE("a missing segment, first, last or between, costs its own records and is not taken for retention") {
  for_streams_and_buffers([](Stored& stored) {
    const auto intact = stored.fill(6, 2, 20'000);
    const Lines segments = paths_with(intact, ".log");
    REQUIRE(segments.size() == 3);
    for (int gone = 0; gone < 3; ++gone) {
      auto files = intact;
      files.erase(segments[gone]);
      Lines rest = stored.fed;
      rest.erase(rest.begin() + 4 * gone, rest.begin() + 4 * gone + 4);
      CHECK(stored.recover(files) == rest);
      CHECK(stored.dropped("damaged") == 4);
      CHECK(stored.said("are damaged or missing"));

      stored.feed("in", {R"({"n":"new"})"});
      stored.flush();
      CHECK((stored.in_buffer ? split_lines(stored.take_printed()) : stored.take_records()) == Lines{R"({"n":"new"})"});
    }
  });
}

TEST_CASE("a journal that is cut short, zeroed or gone loses no record, even if it ends with a whole commit") {
  for_streams_and_buffers([](Stored& stored) {
    const auto intact = stored.fill(3, 2);
    const std::string path = paths_with(intact, "journal").at(0);
    const auto check = [&](const std::map<std::string, std::string>& files) {
      REQUIRE(stored.recover(files) == stored.fed);
      REQUIRE(stored.said("the journal is damaged"));
    };
    auto files = intact;
    for (size_t size = 0; size + 1 < intact.at(path).size(); size += is_sanitized() ? 23 : 1) {
      CAPTURE(size);
      files[path] = intact.at(path).substr(0, size);
      check(files);
    }
    files[path].assign(intact.at(path).size(), '\0');
    check(files);
    CHECK(stored.said("no commit is intact; a copy is kept as $DIR/state/damaged/journal@"));
    files.erase(path);
    check(files);
  });
}

TEST_CASE_FIXTURE(Stored, "a reader that starts from now skips nothing when its position is lost") {
  const std::string reading = keeping() + "<source>\n@type stream\nstream s\nstart_from now\ntag out\n</source>\n";
  start(reading + kCaptureOut);
  auto files = fill(1, 3);
  files[paths_with(files, "journal").at(0)].clear();
  memory.restore(files);
  start(reading + kCaptureOut);
  CHECK(take_records() == fed);
}

TEST_CASE_FIXTURE(Stored, "nor does tail, although it was told to start at the end") {
  const std::string tailing =
      "<source>\n@type tail\npath $DIR/app.log\ntag out\nformat json\n</source>\n" + kCaptureOut;
  dir.write("app.log", "");
  start(tailing);
  crash();
  dir.append("app.log", "{\"n\":1}\n");
  memory.bytes_of("journal").clear();
  start(tailing);
  CHECK(take_records() == Lines{R"({"n":1})"});
}

TEST_CASE_FIXTURE(Stored, "lost positions stay lost through a start that fails, and only until one succeeds") {
  const auto tailing = [](std::string_view name) {
    return fmt::format("<source>\n@type tail\npath $DIR/{}.log\ntag out\nformat json\n</source>\n", name);
  };
  dir.write("app.log", "");
  start(tailing("app") + kCaptureOut);
  crash();
  dir.append("app.log", "{\"n\":1}\n");
  memory.bytes_of("journal").clear();
  const std::string failing =
      "<source>\n@type tail\npath $DIR/x\npos_file $DIR/app.log/pos\ntag x\nformat json\n</source>\n";
  CHECK(error_of([&] { start(stream_with() + tailing("app") + failing + kCaptureOut); }) != "no error");
  start("<system>\nroot_dir $DIR/state\nthreads 0\nwithout_source true\n</system>\n" + tailing("app") + kCaptureOut);
  start(tailing("app") + kCaptureOut);
  CHECK(take_records() == Lines{R"({"n":1})"});

  dir.write("other.log", "{\"n\":2}\n");
  start(tailing("other") + kCaptureOut);
  CHECK(take_records().empty());
}

TEST_CASE("what a kill leaves past the last commit is reported and never delivered") {
  for_streams_and_buffers([](Stored& stored) {
    auto files = stored.fill(2, 2);
    std::string& segment = files[paths_with(files, ".log").at(0)];
    segment += segment.substr(kPreambleSize, 70);
    CHECK(stored.recover(files) == stored.fed);
    CHECK(stored.said("70 bytes at offset"));
    CHECK(stored.dropped("") == 0);
  });
}

TEST_CASE("a newer format in any file is refused, and nothing is changed") {
  for_streams_and_buffers([](Stored& stored) {
    const auto intact = stored.fill(1, 1);
    for (const auto& [path, bytes] : intact) {
      if (path.ends_with("lock")) continue;
      auto files = intact;
      files[path][8] = 2;
      CHECK(error_of([&] { stored.recover(files); }) ==
            path + " has format version 2, and this lagline reads up to 1; run a newer one");
      CHECK(stored.memory.files() == files);
    }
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
    const std::string config =
        stream_with("retention 100s") + kIntoStream + kFromStream + kCaptureOut +
        "<source>\n@type tail\npath $DIR/app.log\npos_file $DIR/pos\ntag out\nformat json\n</source>\n";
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
  start(
      "<source>\n@type tail\npath $DIR/app.log\nread_from_head true\npos_file $DIR/pos\ntag out\nformat "
      "json\n</source>\n" +
      kCaptureOut);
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

TEST_CASE_FIXTURE(Stored, "the clock stepping either way neither reorders ROWTIME nor repeats or holds up a window") {
  dir.write("q.sql",
            "CREATE STREAM S (N INTEGER); CREATE PUMP P AS INSERT INTO W SELECT STREAM COUNT(*) AS C FROM S "
            "GROUP BY STEP(S.ROWTIME BY INTERVAL '10' SECOND)");
  const std::string config =
      stream_with() + kIntoStream + "<source>\n@type stream_sql\nstream s\nfiles q.sql\n</source>\n" + kCaptureOut;
  start(config);
  Lines rows;
  int turn = 0;
  for (const Duration step : std::initializer_list<Duration>{-1h, 3h, -15s, -2h, 5h, -500ms}) {
    if (++turn % 2 == 0) stop();
    clock.advance(step);
    if (turn % 2 == 0) start(config);
    for (int second = 0; second < 45; ++second) {
      feed_batches(1, 1);
      pass(1s);
    }
    const Lines closed = take_events();
    CHECK(closed.size() >= 2);
    rows.insert(rows.end(), closed.begin(), closed.end());
  }
  for (int second = 0; second < 60; ++second) pass(1s);
  for (std::string& row : take_events()) rows.push_back(std::move(row));

  size_t counted = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    counted += std::stoul(rows[i].substr(rows[i].rfind(':') + 1));
    if (i > 0) CHECK(rows[i - 1].substr(0, 19) < rows[i].substr(0, 19));
  }
  CHECK(counted == fed.size());
  CHECK(take_log().find("behind the query's time") != std::string::npos);
}

TEST_CASE_FIXTURE(Stored, "a clock that is set back and then put right leaves ROWTIME right") {
  dir.write("q.sql", "CREATE STREAM S (N INTEGER); CREATE PUMP P AS INSERT INTO W SELECT STREAM N FROM S");
  start(stream_with() + kIntoStream + "<source>\n@type stream_sql\nstream s\nfiles q.sql\n</source>\n" + kCaptureOut);
  feed_batches(1, 1);
  const std::string first = take_events().at(0);
  pass(-1h);
  pass(1h);
  feed_batches(1, 1);
  constexpr size_t kToTheMinute = 16;
  CHECK(take_events().at(0).substr(0, kToTheMinute) == first.substr(0, kToTheMinute));
}

}  // namespace
}  // namespace lagline::test
