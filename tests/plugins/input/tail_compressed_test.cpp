// Compressed rotations. The formats other than gzip are made by their own programs in tests/e2e/test_logrotate.py.

#include <random>
#include <thread>

#include "plugins/input/tail/compressed_content.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

struct Compressing : TailRig {
  /// Lines that compress poorly, so that half of a compressed file holds about half of them.
  std::string next(int count) {
    std::string text;
    for (; count > 0; --count) text += written.emplace_back(fmt::format("{} {}", written.size(), random())) + "\n";
    return text;
  }

  void begin(std::string_view options = "") {
    write("app.log", next(10));
    follow(fmt::format("read_from_head true\n{}", options));
  }

  void check_all_read_once() {
    pass(6s);
    pass(1min);
    crash();
    resume();
    const Lines read = lines();
    INFO(read.size(), " of ", written.size(), "\n", whole_log += take_log());
    const bool in_order = read == written;
    CHECK(in_order);
    CHECK(logged("is lost") + logged("cannot read") == 0);
  }

  std::mt19937 random{1};
  Lines written;
};

TEST_SUITE_BEGIN("tail");

TEST_CASE_FIXTURE(Compressing, "a compression that is under way when tail looks yields each line once") {
  std::string temporary = "app.log.1.gz";
  SUBCASE("the path is the file's own") { begin(); }
  SUBCASE("the path matches everything") { begin("path $DIR/logs/*"); }
  SUBCASE("under a temporary name") { begin("path $DIR/logs/*"), temporary = "app.log.1.tmp"; }
  crash();
  append("app.log", next(3000));
  rename("app.log", "app.log.1");
  write("app.log", "");
  const std::string bytes = gzipped(dir.read(log("app.log.1")));
  write(temporary, "");
  resume();
  for (size_t start = 0, size = 1; start < bytes.size(); start += size, size *= 4) {
    append(temporary, bytes.substr(start, size));
    pass(40s);
  }
  rename(temporary, "app.log.1.gz");
  pass(1min);
  remove("app.log.1");
  append("app.log", next(5));
  check_all_read_once();
}

TEST_CASE_FIXTURE(Compressing, "a compressed file that is still being written is read as it grows") {
  begin("path $DIR/logs/*");
  std::string bytes = gzipped(next(3000));
  bytes += gzipped(next(10));
  write("more.gz", bytes.substr(0, bytes.size() / 2));
  pass(1s);
  crash();
  append("more.gz", bytes.substr(bytes.size() / 2));
  resume();
  check_all_read_once();
}

TEST_CASE_FIXTURE(Compressing, "copytruncate with compress loses nothing") {
  begin();
  bool down = false;
  bool read_past_copy = false;
  SUBCASE("while running") {}
  SUBCASE("while down") { down = true; }
  SUBCASE("with lines that were too late for the copy") { read_past_copy = true; }
  for (const std::string name : {"app.log-20261201", "app.log-20261202"}) {
    if (down) crash();
    append("app.log", next(100));
    const std::string copied = dir.read(log("app.log"));
    if (read_past_copy) append("app.log", next(3)), settle();
    write("app.log", next(5));
    write(name + ".gz", gzipped(copied));
    down ? resume() : settle();
  }
  check_all_read_once();
}

TEST_CASE_FIXTURE(Compressing, "reading goes on from the middle of a compressed file") {
  begin();
  crash();
  append("app.log", next(2000));
  rename("app.log", "app.log.2");
  compress("app.log.2");
  write("app.log.1.gz", gzipped(next(2000)));
  write("app.log", next(5));
  last_config = config("read_bytes_limit_per_second 8k");
  for (int start = 0; start < 10; ++start) {
    resume();
    CHECK((start > 0 || metric({"lagline_tail_unread_bytes"}) > 0));
    crash();
  }
  resume();
  check_all_read_once();
}

TEST_CASE_FIXTURE(Compressing, "a rotation that is decompressed, or compressed late, is not read again") {
  SUBCASE("the path is the file's own") { begin(); }
  SUBCASE("the path matches everything") { begin("path $DIR/logs/*"); }
  const std::string text = dir.read(log("app.log"));
  rename("app.log", "app.log.1");
  write("app.log", next(1));
  settle();
  pass(6s);
  remove("app.log.1");
  pass(1s);
  write("app.log.1.gz", gzipped(text));
  pass(2min);
  write("app.log.1", text);
  pass(1s);
  remove("app.log.1.gz");
  check_all_read_once();
}

TEST_CASE_FIXTURE(TailRig, "rotations that hold the same lines are each read") {
  write("app.log", "started\n");
  follow();
  crash();
  rename("app.log", "app.log.3");
  compress("app.log.3");
  write("app.log.2.gz", gzipped("started\n"));
  write("app.log.1", "started\n");
  std::this_thread::sleep_for(20ms);  // the times at which files are made are coarse
  write("app.log", "started\nmore\n");
  resume();
  CHECK(lines() == Lines{"started", "started", "started", "started", "more"});
}

TEST_CASE_FIXTURE(TailRig, "at a first start, compressed files that match are read only with read_from_head") {
  write("a.gz", gzipped("a\nlast"));
  write("b", "b\n");
  write("b.gz", gzipped("b\n"));
  write("c.tar.gz", gzipped(std::string("name\0\0\0ustar\nline\n", 18)));
  SUBCASE("with it") {
    follow("path $DIR/logs/*\nread_from_head true");
    CHECK(sorted(lines()) == Lines{"a", "b", "last"});
    CHECK(logged("c.tar.gz: it is compressed, and what it holds is not text") == 1);
  }
  SUBCASE("under --once") {
    run_once(config("path $DIR/logs/*\nread_from_head true"));
    CHECK(take_records().size() == 3);
  }
  SUBCASE("without it") {
    follow("path $DIR/logs/*");
    CHECK(lines().empty());
  }
}

TEST_CASE_FIXTURE(Compressing, "a compressed file that is cut short or damaged gives its whole lines, and a gap") {
  begin();
  crash();
  rename("app.log", "app.log.2");
  std::string bytes = gzipped(next(1000));
  SUBCASE("cut short") { bytes += gzipped("half a li").substr(0, 18); }
  SUBCASE("damaged") { bytes += "junk"; }
  write("app.log.1.gz", bytes);
  write("app.log", next(5));
  resume();
  pass(6s);
  const bool in_order = lines() == written;
  CHECK(in_order);
  CHECK(events("gap") == 1);
  CHECK(logged("cannot read $DIR/logs/app.log.1.gz after byte") == 1);
}

TEST_CASE_FIXTURE(TailRig, "many compressed files take turns for memory, and long records in them stay whole") {
  const std::string trace(1'300'000, 'x');
  write("big.gz", gzipped(fmt::format("#a\n{0}\n#b\n{0}", trace)));
  for (int file = 0; file < 20; ++file) write(fmt::format("{}.gz", file), gzipped("#c\n#d\n#e\n"));
  follow("path $DIR/logs/*\nread_from_head true\nread_lines_limit 1", R"(
    @type multiline
    format_firstline /^#/
    format1 /^#(?<text>.*)/
  )");
  const Lines read = sorted(lines());
  REQUIRE(read.size() == 62);
  const bool whole = read[0] == "a\n" + trace && read[1] == "b\n" + trace;
  CHECK(whole);
}

TEST_CASE("looking ahead in compressed content and reading it again is linear work") {
  std::string text;
  for (int line = 0; text.size() < 12'000'000; ++line) text += fmt::format("{:>999}\n", line);
  const std::string stored = gzipped(text);
  size_t bytes_read = 0;
  tail::CompressedContent content(Compression::Gzip, [&](uint64_t offset, std::span<char> into) {
    const size_t size = stored.copy(into.data(), std::min<size_t>(into.size(), 100), offset);
    bytes_read += size;
    return std::string_view(into.data(), size);
  });
  std::string record(2'000'000, '\0');
  for (size_t start = 0; start < 12'000'000; start += record.size()) {
    for (int look = 0; look < 2; ++look) {
      const bool right = content.read(start, record) == std::string_view(text).substr(start, record.size());
      CHECK(right);
    }
  }
  CHECK(bytes_read <= 2 * stored.size());
}

TEST_CASE_FIXTURE(TailRig, "a file that is partly read, compressed and deleted is read once over a stop") {
  Lines written;
  std::string text;
  for (int number = 0; number < 2000; ++number) text += written.emplace_back(fmt::format("{:099}", number)) + "\n";
  write("app.log", text);
  follow("read_from_head true\nread_lines_limit 1000\nread_bytes_limit_per_second 8k");
  Lines read = lines();
  REQUIRE(read.size() < written.size());
  rename("app.log", "app.log.1");
  compress("app.log.1");
  SUBCASE("the copy stays") {}
  SUBCASE("the copy is deleted") { remove("app.log.1.gz"); }
  stop();
  follow("");
  pass(6s);
  pass(1min);
  std::ranges::copy(lines(), std::back_inserter(read));
  CHECK(read.size() == written.size());
  CHECK(std::ranges::equal(read, written));
  CHECK(std::filesystem::is_empty(dir / "state/spool"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
