// Real-world failures around log files. Every line has a number, and each test ends by checking the record counters.

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "formats/encoding.h"
#include "plugins/input/tail/line_reader.h"
#include "plugins/input/tail/turn_queue.h"
#include "tests/plugins/input/tail_rig.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// Its records go to standard output, which a test can block.
struct NumberedLines : TailRig {
  static constexpr int kLineSize = 13;

  void begin(std::string_view options = "") {
    last_config = config(fmt::format("read_from_head true\n{}", options), "@type json");
    last_config.insert(0, R"(
      <match app>
        @type stdout
        <format>
          @type json
        </format>
      </match>
    )");
    last_config += R"(
      <label @ERROR>
        <match **>
          @type capture
        </match>
      </label>
    )";
    resume();
  }

  std::string next(int count = 1) {
    std::string text;
    for (; count > 0; --count) text += fmt::format("{{\"n\":{}}}\n", kFirst + written++);
    return text;
  }

  /// The numbers of all the lines delivered so far, from 0.
  const std::vector<int>& delivered() {
    for (const std::string& line : split_lines(printed = take_printed())) {
      Arena arena;
      numbers.push_back(static_cast<int>(parse_json(line, arena).find("n")->as_integer() - kFirst));
    }
    return numbers;
  }

  /// Every line has been delivered once, except the `lost` ones.
  void check_counters(const std::vector<int>& lost = {}) {
    settle();
    std::vector<int> all = delivered();
    all.insert(all.end(), lost.begin(), lost.end());
    std::ranges::sort(all);
    INFO(all.size(), " of ", written, "\n", whole_log += take_log());
    const bool each_once = all == range(0, written);
    CHECK(each_once);
    CHECK(metric({"lagline_tail_unread_bytes", ".log\""}) == 0);
    const std::string tail = R"(plugin_id="in")";
    CHECK(metric({"records_in_total", tail}) ==
          metric({"records_out_total", tail}) + metric({"records_dropped_total", tail}));
  }

  /// Makes tail read a line, and runs `meanwhile` while the output is blocked with it.
  void block(const std::function<void()>& meanwhile) {
    while_printing = [&] {
      while_printing = {};
      meanwhile();
    };
    append("app.log", next());
    settle();
  }

  static std::vector<int> range(int first, int count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
  }

  static constexpr int kFirst = 100'000;
  int written = 0;
  std::vector<int> numbers;
  std::string printed;
};

struct TenLinesRead : NumberedLines {
  explicit TenLinesRead(std::string_view options = "") {
    write("app.log", next(10));
    begin(options);
    REQUIRE(delivered().size() == 10);
  }
};

/// Leaves the process `spare` descriptors more than it has open.
struct DescriptorLimit {
  explicit DescriptorLimit(rlim_t spare) {
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit lower{static_cast<rlim_t>(Descriptor(::open("/", O_PATH)).get()) + spare, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &lower);
  }
  DescriptorLimit(const DescriptorLimit&) = delete;
  ~DescriptorLimit() { setrlimit(RLIMIT_NOFILE, &usual); }

  rlimit usual{};
};

TEST_SUITE_BEGIN("tail");

TEST_CASE_FIXTURE(TenLinesRead, "renames under load lose nothing, also if the path is missing at a scan") {
  int rotations = 0;
  const auto rotate = [&] {
    append("app.log", next(50));
    rename("app.log", fmt::format("app.log-{}", 20210101 + rotations++));
  };
  for (int round = 0; round < 10; ++round) {
    rotate();
    pass(round % 2 == 0 ? 0s : 61s);
    block([&] {
      rotate();
      write("app.log", next(20));
    });
  }
  check_counters();
  CHECK(std::ranges::is_sorted(delivered()));
  CHECK(events("rotation") == rotations);
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(TenLinesRead, "a truncation that never looks smaller is found by content, and counted") {
  write("app.log", "{\"n\":100010,\"so\":\"the old offset is in mid-line\"}\n" + next(100).substr(kLineSize));
  check_counters();
  CHECK(events("truncation") == 1);
  CHECK(dropped("unmatched_line") == 0);
}

TEST_CASE_FIXTURE(TenLinesRead, "a saved offset is refused for a longer file with the same name and inode") {
  stop();
  const tail::FileId id = tail::status_of(log("app.log"))->id;
  write("app.log", next(30));
  REQUIRE(tail::status_of(log("app.log"))->id == id);
  resume();
  check_counters();
  CHECK(logged("app.log from byte 0") == 2);
}

TEST_CASE_FIXTURE(TenLinesRead, "a file renamed while down is finished first, or else reported as a gap") {
  crash();
  append("app.log", next(5));
  rename("app.log", "app.log.1");
  write("app.log", next(5));
  bool gone = false;
  SUBCASE("it is there") {}
  SUBCASE("it is gone") { gone = fs::remove(log("app.log.1")); }
  resume();
  check_counters(range(10, gone ? 5 : 0));
  CHECK(std::ranges::is_sorted(delivered()));
  CHECK(events("gap") == (gone ? 1 : 0));
  CHECK(logged("anything written after byte 130 is lost") == (gone ? 1 : 0));
}

TEST_CASE_FIXTURE(NumberedLines, "half a JSON line is one record, and the saved offset stays before it") {
  const std::string text = next(2);
  write("app.log", text.substr(0, kLineSize + 6));
  begin("pos_file $DIR/app.pos");
  pass(2s);
  CHECK(delivered().size() == 1);
  CHECK(metric({"lagline_tail_unread_bytes"}) == 6);
  CHECK(dir.read("app.pos").find("\t000000000000000d\t") != std::string::npos);
  SUBCASE("while running") {}
  SUBCASE("over a stop") { stop(), resume(); }
  SUBCASE("over a crash") { crash(), resume(); }
  append("app.log", text.substr(kLineSize + 6));
  check_counters();
  CHECK(dropped("unmatched_line") == 0);
}

TEST_CASE_FIXTURE(NumberedLines, "a line over the limit is set aside with a mark, and is never held in memory") {
  const std::string huge = std::string(4'000'000, 'x') + "\n";
  write("app.log", next(3) + huge);
  append("app.log", next(3));
  begin("max_line_size 64k");
  check_counters();
  CHECK(dropped("line_too_long") == 1);
  CHECK(take_records() ==
        Lines{fmt::format(R"({{"unmatched_line":"{}","cut_from_bytes":4000001}})", huge.substr(0, 1024))});

  write("huge", huge);
  const tail::Charsets charsets;
  tail::LineReader reader(tail::OpenFile::open(log("huge"), tail::status_of(log("huge"))->id), charsets);
  Arena arena;
  CHECK(reader.read({{}, huge.size(), false, false, {.bytes_per_line = 65536}}, arena).next.offset() == huge.size());
  CHECK(arena.bytes_held() < 4 * tail::LineReader::kChunk);
}

TEST_CASE_FIXTURE(NumberedLines, "a file that outgrows its reader does not hold up a quiet one") {
  write("busy.log", "");
  write("quiet.log", "");
  begin("path $DIR/logs/*.log\nread_lines_limit 10");
  std::map<int, size_t> delivered_when_written;
  double busy_bytes = 0;
  int turns = 0;
  while_printing = [&] {
    if (++turns > 40) return;
    append("busy.log", next(30));
    const double before = std::exchange(busy_bytes, metric({"unread_bytes", "busy.log"}));
    CHECK(busy_bytes > before);
    if (turns % 4 != 0) return;
    delivered_when_written[written] = delivered().size();
    append("quiet.log", next());
    CHECK(metric({"unread_bytes", "quiet.log"}) == kLineSize);
  };
  append("busy.log", next(30));
  check_counters();
  REQUIRE(delivered_when_written.size() == 10);
  for (const auto& [number, before] : delivered_when_written) {
    CHECK(std::ranges::find(numbers, number) - numbers.begin() - before <= 20);
  }
}

TEST_CASE_FIXTURE(TenLinesRead,
                  "a file deleted while the output is blocked shows as held space, and is drained later") {
  block([&] {
    append("app.log", next(89));
    rename("app.log", "app.log.1");
    write("app.log", next(5));
    CHECK(metric({"lagline_tail_deleted_bytes"}) == 0);
    remove("app.log.1");
    pass(1h);
    CHECK(metric({"lagline_tail_deleted_bytes"}) == 100 * kLineSize);
    CHECK(metric({"lagline_tail_unread_bytes"}) == 89 * kLineSize);
  });
  check_counters();
  CHECK(std::ranges::is_sorted(delivered()));
  pass(6s);
  CHECK(metric({"lagline_tail_deleted_bytes"}) == 0);
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(NumberedLines, "max_deleted_size frees the oldest deleted file while blocked, and counts its lines") {
  write("app.log", "");
  begin("path $DIR/logs/*.log\nmax_deleted_size 2000");
  write("younger.log", "");
  settle();
  block([&] {
    append("app.log", next(99) + "half");
    append("younger.log", next(100));
    remove("app.log");
    remove("younger.log");
    for (int waits = 0; waits < 3000 && dropped("deleted_unread") == 0; ++waits) std::this_thread::sleep_for(10ms);
    CHECK(metric({"lagline_tail_deleted_bytes"}) == 100 * kLineSize);
    for (const auto& open : fs::directory_iterator("/proc/self/fd")) {
      std::error_code closed;
      CHECK(fs::read_symlink(open, closed) != log("app.log") + " (deleted)");
    }
    write("app.log", next(5));
  });
  check_counters(range(1, 99));
  CHECK(dropped("deleted_unread") == 100);
  CHECK(metric({"lagline_tail_given_up_bytes_total"}) == 99 * kLineSize + 4);
  CHECK(logged("gave up 100 unread lines (1.3 KiB) of a deleted $DIR/logs/app.log") == 1);
  CHECK(events("gap") + events("unreadable") == 0);
}

TEST_CASE_FIXTURE(TenLinesRead, "a blocked tail opens new files, and finishes them although they are deleted") {
  const auto wait_until_open = [&](int lines) {
    for (int waits = 0; waits < 3000 && metric({"lagline_tail_unread_bytes"}) != lines * kLineSize; ++waits) {
      std::this_thread::sleep_for(2ms);
    }
  };
  std::function<void()> rotate;
  SUBCASE("rename") {
    rotate = [&] { rename("app.log", "app.log.1"); };
  }
  SUBCASE("deletion") {
    rotate = [&] { remove("app.log"); };
  }
  block([&] {
    for (int round = 1; round <= 4; ++round) {
      rotate();
      write("app.log", next(100));
      wait_until_open(round * 100);
    }
    remove("app.log.1");
    remove("app.log");
  });
  check_counters();
  CHECK(delivered().size() == 411);
  CHECK(std::ranges::is_sorted(delivered()));
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(NumberedLines, "forgetting deleted files is linear work") {
  constexpr int kFiles = 400;
  for (int file = 0; file < kFiles; ++file) write(fmt::format("{}.log", file), next());
  begin("path $DIR/logs/*.log");
  const double before = metric({"lagline_tail_scanned_files_total"});
  for (int file = 0; file < kFiles; ++file) remove(fmt::format("{}.log", file));
  for (int step = 0; step < 40; ++step) {
    append("app.log", next());
    pass(250ms);
    CHECK(std::ssize(delivered()) == written);
  }
  CHECK(metric({"lagline_tail_deleted_bytes"}) == 0);
  CHECK(metric({"lagline_tail_scanned_files_total"}) - before <= 4 * kFiles);
  check_counters();
}

TEST_CASE("a live file does not wait for its turn behind all the deleted ones") {
  TailRig rig;
  rig.write("app.log", "");
  const auto open = tail::OpenFile::open(rig.log("app.log"), tail::status_of(rig.log("app.log"))->id);
  const tail::Charsets charsets;
  tail::FollowedFiles files;
  tail::TurnQueue queue(files);
  constexpr tail::Serial kLive = 100;
  for (tail::Serial serial = 1; serial <= kLive; ++serial) {
    tail::FollowedFile& file = files[serial] = {serial, {.rotated = serial != kLive}};
    file.reader.emplace(tail::LineReader(open, charsets), nullptr);
    file.status = open->status();
    queue.add(file);
  }
  CHECK((queue.take()->serial == kLive || queue.take()->serial == kLive));
}

TEST_CASE_FIXTURE(TenLinesRead, "a file that comes and goes between two looks is reported as a gap") {
  for (const int count : {5, 0, 7, 3}) {
    rename("app.log", "app.log.1");
    write("app.log", next(count));
  }
  check_counters(range(10, 5));
  CHECK(events("gap") == 1);
  CHECK(logged("a file at $DIR/logs/app.log was written and then deleted before it could be opened") == 1);
}

TEST_CASE_FIXTURE(TenLinesRead, "bytes that are not UTF-8 touch one record, and the output stays valid JSON") {
  append("app.log", next(2) + "{\"n\":100012,\"s\":\"caf\xE9 \xF0\x9F\"}\n");
  ++written;
  append("app.log", next(2));
  check_counters();
  CHECK(is_valid_utf8(printed));
  CHECK(split_lines(printed).at(2) == "{\"n\":100012,\"s\":\"caf\uFFFD \uFFFD\uFFFD\"}");
  CHECK(events("not_utf8") == 1);
}

TEST_CASE_FIXTURE(NumberedLines, "more files than descriptors take turns, and leave some for the commits") {
  const auto write_all = [&] {
    for (int file = 0; file < 100; ++file) append(fmt::format("{}.log", file), next(2));
  };
  const DescriptorLimit limit(48);
  write_all();
  begin("path $DIR/logs/*.log");
  for (int round = 0; round < 10; ++round) pass(250ms);
  check_counters();
  CHECK(logged("it has to take turns for a file descriptor; raise the limit") > 0);
  write_all();
  for (int round = 0; round < 10; ++round) pass(250ms);
  check_counters();
  CHECK(events("disk_error") + events("out_of_descriptors") + events("gap") == 0);
  stop();
  write_all();
  run_once(last_config);
  CHECK(delivered().size() == 600);
}

// The sanitizers need descriptors of their own to check an object's type.
TEST_CASE_FIXTURE(TenLinesRead, "with no descriptor left, open files flow and rotations are caught up with afterwards" *
                                    doctest::skip(std::getenv("LAGLINE_SANITIZED") != nullptr)) {
  append("app.log", next(5));
  size_t flowing = 15;
  SUBCASE("rename") { rename("app.log", "app.log.1"); }
  SUBCASE("copytruncate") { copy("app.log", "app.log.1"), flowing = 10; }
  write("app.log", next(5));
  {
    const DescriptorLimit limit(0);
    for (int round = 0; round < 4; ++round) pass(1s);
  }
  CHECK(delivered().size() == flowing);
  pass(250ms);
  check_counters();
  CHECK(logged("cannot look for files: Too many open files") == 1);
  CHECK(logged("files can be opened again") == 1);
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(NumberedLines, "an unreadable file or folder is reported once, and read when it is allowed") {
  MemoryDisk state;
  disk = &state;
  write("a/app.log", next(3));
  begin("path $DIR/logs/*/*.log");
  write("b/app.log", next(3));
  for (const auto& each : fs::recursive_directory_iterator(dir.path())) fs::permissions(each, fs::perms(0755));
  fs::permissions(dir.path(), fs::perms(0755));
  std::string barred;
  SUBCASE("file") { barred = log("b/app.log"); }
  SUBCASE("folder") { barred = log("b"); }
  const auto pass_without_privilege = [&](Duration time) {
    constexpr uid_t kNobody = 65534;
    setfsuid(kNobody);
    pass(time);
    setfsuid(geteuid());
  };
  fs::permissions(barred, fs::perms::none);
  for (int round = 0; round < 3; ++round) pass_without_privilege(61s);
  CHECK(delivered().size() == 3);
  CHECK(logged(": Permission denied") == 1);
  fs::permissions(barred, fs::perms(0755));
  pass_without_privilege(1s);
  check_counters();
  crash();
}

TEST_CASE_FIXTURE(TenLinesRead, "a folder that is removed or moved away, and made again, is followed again") {
  for (const Duration absence : {0s, 1s, 10s}) {
    append("app.log", next(3));
    absence == 1s ? fs::rename(dir / "logs", dir / "old logs") : void(fs::remove_all(dir / "logs"));
    pass(absence);
    pass(absence);
    write("app.log", next(3));
    pass(1s);
    check_counters();
  }
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(NumberedLines, "a link that is pointed elsewhere while running has both its targets read") {
  const auto point = [&](const std::string& target, std::string_view link) {
    fs::create_symlink(target, log("new link"));
    rename("new link", link);
  };
  write("pod ü/0/0.log", next(3));
  point("pod ü/0", "current");
  point("current/0.log", "app.log");
  begin();
  append("pod ü/0/0.log", next(3));
  write("pod ü/1/0.log", next(3));
  SUBCASE("the file's link") { point("pod ü/1/0.log", "app.log"); }
  SUBCASE("a folder's link on the way") { point("pod ü/1", "current"); }
  pass(1s);
  append("pod ü/1/0.log", next(3));
  check_counters();
}

TEST_CASE_FIXTURE(NumberedLines, "a file with several matching names is read once, also when the first name goes") {
  write("a.log", next(3));
  fs::create_hard_link(log("a.log"), log("b.log"));
  fs::create_symlink("b.log", log("c.log"));
  begin("path $DIR/logs/*.log");
  append("b.log", next(3));
  pass(1s);
  check_counters();
  remove("a.log");
  pass(10s);
  append("b.log", next(3));
  check_counters();
}

TEST_CASE_FIXTURE(TenLinesRead, "a writer that keeps its offset through copytruncates leaves holes that are no lines") {
  for (const std::string name : {"app.log-20210101", "app.log-20210102"}) {
    append("app.log", next(3));
    const uintmax_t size = fs::file_size(log("app.log"));
    copy("app.log", name);
    write("app.log", "");
    fs::resize_file(log("app.log"), size);
    append("app.log", next(3));
    check_counters();
  }
  CHECK(dropped("unmatched_line") == 0);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
