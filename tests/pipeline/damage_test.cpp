// How startup handles damaged state.

#include <algorithm>

#include "pipeline/storage/frame_scanner.h"
#include "pipeline/storage/parts.h"
#include "tests/pipeline/stored_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

struct FrameSpan {
  size_t run_start, start, end;
  FrameHeader header;
};

std::vector<FrameSpan> frames_in(const std::string& segment) {
  MemoryDisk disk;
  disk.restore({{"segment", segment}});
  FrameScanner scanner(disk.open_to_read("segment"), "segment");
  std::vector<FrameSpan> spans;
  std::vector<Damage> none;
  for (uint64_t end = kPreambleSize; const auto frame = scanner.next(end, segment.size(), nullptr, none);) {
    const size_t start = end - frame->size;
    const bool starts_run = segment.substr(start).starts_with(kFrameMagic);
    spans.push_back({starts_run ? start : spans.back().run_start, start, end, frame->header});
  }
  return spans;
}

TEST_CASE("one flipped byte, anywhere in the journal, costs no record and is reported") {
  for_streams_and_buffers([](Stored& stored) {
    const auto intact = stored.fill(2, 2);
    for (const std::string_view name : {"journal", "committed"}) {
      const std::string path = paths_with(intact, name).at(0);
      for (size_t at = kPreambleSize; at < intact.at(path).size(); at += is_sanitized() ? 17 : 1) {
        INFO(path, " at ", at);
        auto files = intact;
        files[path][at] = static_cast<char>(files[path][at] ^ (1 + at % 255));
        REQUIRE(stored.recover(files) == stored.fed);
        REQUIRE_MESSAGE((name == "committed" || stored.said("the journal is damaged")), stored.log);
      }
    }
  });
}

TEST_CASE("damage costs the blocks that it touches and the rest of their run, which are counted and set aside") {
  for_streams_and_buffers([](Stored& stored) {
    stored.start(stored.keeping());
    stored.feed_batches(3, 2, 30);
    stored.feed_batches(2, 6, 800);
    const auto intact = stored.fill(2, 1, 30);
    const std::string path = paths_with(intact, ".log").at(0);
    const std::string& bytes = intact.at(path);
    const std::vector<FrameSpan> frames = frames_in(bytes);
    REQUIRE((frames.size() == 7 && frames[2].run_start == kPreambleSize && frames[4].run_start == frames[4].start));

    const auto check = [&](size_t from, size_t to, bool is_cut) {
      INFO(from, " to ", to, is_cut ? ", cut" : ", overwritten");
      auto files = intact;
      for (size_t at = from; at < to; ++at) files[path][at] = static_cast<char>(~bytes[at]);
      const std::string wrong = files[path].substr(from, to - from);
      if (is_cut) files[path].resize(from);
      Lines untouched;
      for (const FrameSpan& frame : frames) {
        if (from < frame.end && frame.run_start < to) continue;
        const auto first = stored.fed.begin() + static_cast<ptrdiff_t>(frame.header.first_index);
        untouched.insert(untouched.end(), first, first + frame.header.count);
      }
      REQUIRE(stored.recover(files) == untouched);
      REQUIRE(stored.dropped("damaged") == stored.fed.size() - untouched.size());
      REQUIRE(stored.said("are damaged or missing"));
      std::string kept;
      for (const std::string& copy : stored.set_aside_files()) kept += copy;
      if (!is_cut && to == from + 1) REQUIRE(kept.find(wrong) != std::string::npos);
      if (!is_cut) REQUIRE(kept.size() >= wrong.size());
    };
    for (const FrameSpan& frame : frames) {
      for (size_t at = frame.start; at<frame.end; at += at> frame.start + 150 ? 997 : is_sanitized() ? 37 : 5) {
        check(at, at + 1, false);
        check(at, std::min(at + 70, bytes.size()), false);
        check(at, bytes.size(), true);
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
  const std::string reading = keeping() + R"(
    <source>
      @type stream
      stream s
      start_from now
      tag out
    </source>
  )";
  start(reading + kCaptureOut);
  auto files = fill(1, 3);
  files[paths_with(files, "journal").at(0)].clear();
  memory.restore(files);
  start(reading + kCaptureOut);
  CHECK(take_records() == fed);
}

TEST_CASE_FIXTURE(Stored, "nor does tail, although it was told to start at the end") {
  const std::string tailing = R"(
      <source>
        @type tail
        path $DIR/app.log
        tag out
        format json
      </source>
    )" + kCaptureOut;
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
    return fmt::format(R"(
      <source>
        @type tail
        path $DIR/{}.log
        tag out
        format json
      </source>
    )",
                       name);
  };
  dir.write("app.log", "");
  start(tailing("app") + kCaptureOut);
  crash();
  dir.append("app.log", "{\"n\":1}\n");
  memory.bytes_of("journal").clear();
  const std::string failing = R"(
      <source>
        @type tail
        path $DIR/x
        pos_file $DIR/app.log/pos
        tag x
        format json
      </source>
    )";
  CHECK(error_of([&] { start(stream_with() + tailing("app") + failing + kCaptureOut); }) != "no error");
  start(R"(
    <system>
      root_dir $DIR/state
      threads 0
      without_source true
    </system>
  )" + tailing("app") +
        kCaptureOut);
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
      files[path][8] = 3;
      CHECK(error_of([&] { stored.recover(files); }) ==
            path + " has format version 3, and this lagline reads up to 2; run a newer one");
      CHECK(stored.memory.files() == files);
    }
  });
}

TEST_CASE_FIXTURE(Stored, "buffered records that pass their checksums but cannot be decoded hold up no others") {
  in_buffer = true;
  auto files = fill(3, 1, 5000);
  std::string& segment = files.at(paths_with(files, ".log").at(0));
  const FrameSpan span = frames_in(segment).at(1);
  std::string payload = segment.substr(span.start + kFrameHeaderSize, span.header.payload_size);
  std::fill(payload.begin() + static_cast<ptrdiff_t>(size_of_intact_part(payload)), payload.end(), '\xFF');
  Frame frame(1);
  frame.out().raw(payload);
  frame.seal();
  segment.replace(span.start, frame.size(), frame.stamp(1, clock.now()));

  CHECK(recover(files) == Lines{fed[0], fed[2]});
  CHECK(dropped("damaged") == 1);
  CHECK(said("its records cannot be decoded"));
  CHECK(set_aside_files().size() == 1);
}

}  // namespace
}  // namespace lagline::test
