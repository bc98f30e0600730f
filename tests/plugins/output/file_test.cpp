// The file output, and the formats that it writes.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "formats/gzip.h"
#include "formats/inflater.h"
#include "pipeline/file_output/output_file.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

std::string config(std::string_view options, std::string_view keys = "", std::string_view buffer = "") {
  return fmt::format(
      R"(
      <source>
        @type feed
      </source>
      <match **>
        @type file
        {}
        <format>
          @type single_value
        </format>
        <buffer {}>
          timekey_use_utc true
          {}
        </buffer>
      </match>
    )",
      options, keys, buffer);
}

void write_chunk(Rig& rig, const std::string& message, std::string_view tag = "a.b") {
  rig.feed(tag, {fmt::format(R"({{"message":"{}"}})", message)});
  rig.flush();
}

/// The names that two chunks get.
Lines names(const std::string& options, std::string_view keys = "", std::string_view buffer = "") {
  Rig rig;
  rig.start(config("path $DIR/d/" + options, keys, buffer));
  write_chunk(rig, "1");
  write_chunk(rig, "2");
  Lines found;
  for (const auto& entry : fs::recursive_directory_iterator(rig.dir / "d")) {
    if (!entry.is_directory()) found.push_back(entry.path().lexically_relative(rig.dir / "d"));
  }
  std::ranges::sort(found);
  return found;
}

TEST_CASE("files are named as fluentd names them") {
  CHECK(names("web") == Lines{"web.20210101_0.log", "web.20210101_1.log"});
  CHECK(names("web\nappend true") == Lines{"web.20210101.log"});
  CHECK(names("web.*.txt", "", "timekey 1h") == Lines{"web.2021010100_0.txt", "web.2021010100_1.txt"});
  CHECK(names("web\nappend true\ncompress gz", "", "timekey 30") == Lines{"web.20210101000000.log.gz"});
  CHECK(names("%Y/%m/%d/web") == Lines{"2021/01/01/web_0.log", "2021/01/01/web_1.log"});
  CHECK(names("${tag[0]}\npath_suffix .txt", "tag") == Lines{"a_0.txt", "a_1.txt"});
  CHECK(names("web\nappend true\nadd_path_suffix false", "[]") == Lines{"web"});
  CHECK(names("web\nappend true\ntime_slice_format %F") == Lines{"web.2021-01-01.log"});
  CHECK(Rig().errors_in(config("path a.*", "tag")).ends_with("needs time among the chunk keys, as in <buffer time>"));
  CHECK(Rig().errors_in(config("path %Y/a", "tag")).ends_with("needs time among the chunk keys, as in <buffer time>"));
}

TEST_CASE_FIXTURE(Rig, "by default a day is written at ten past midnight, and not at shutdown") {
  start(config("path $DIR/web"));
  feed("a", {R"({"message":"x"})"});
  stop();
  start(config("path $DIR/web"));
  pass(24h + 599s);
  CHECK(!fs::exists(dir / "web.20210101_0.log"));
  pass(1s);
  CHECK(dir.read("web.20210101_0.log") == "x\n");
}

TEST_CASE_FIXTURE(Rig, "a tag cannot lead a file out of its folder") {
  start(config("path $DIR/d/${tag}/x\nappend true", "tag"));
  for (const std::string& tag : Lines{"..", "../e", std::string(300, 'n')}) write_chunk(*this, "1", tag);
  CHECK(dir.read("d/__/x.log") == "1\n");
  CHECK(dir.read("d/..%2Fe/x.log") == "1\n");
  CHECK(metric({"records_out_total", "\"file\""}) == 3);
}

TEST_CASE_FIXTURE(Rig, "appended gzip chunks decompress as one, and the link follows the newest file") {
  start(config("path $DIR/${tag}\nappend true\ncompress gzip\nsymlink_path $DIR/now/link", "tag"));
  write_chunk(*this, "1", "a");
  write_chunk(*this, "2", "a");
  write_chunk(*this, "3", "b");
  std::string text;
  CHECK(append_inflated(text, dir.read("a.log.gz"), 100));
  CHECK(text == "1\n2\n");
  CHECK(fs::read_symlink(dir / "now/link") == dir / "b.log.gz");
}

TEST_CASE_FIXTURE(Rig, "a line that a crash cut short does not spoil the next") {
  dir.write("out.log", "whole\nha");
  start(config("path $DIR/out\nappend true", "[]"));
  write_chunk(*this, "half");
  CHECK(dir.read("out.log") == "whole\nha\nhalf\n");
}

TEST_CASE("a gzip member that a crash cut short is undone by the next append") {
  const TempDir dir;
  const auto append = [&](std::string_view bytes, bool crashes) {
    const FileContent content = [&](const std::function<void(std::string_view)>& write) {
      write(bytes);
      if (crashes) ::_exit(0);
    };
    append_to_file(dir / "out.gz", content, false);
  };
  append("first ", false);
  const pid_t child = ::fork();
  if (child == 0) append("sec", true);
  REQUIRE(::waitpid(child, nullptr, 0) == child);
  CHECK(dir.read("out.gz") == "first sec");
  append("second ", false);
  append("third", false);
  CHECK(dir.read("out.gz") == "first second third");
  CHECK(system_disk().list(dir.path()) == Lines{"out.gz"});
}

TEST_CASE("a write that fails halfway leaves nothing for its retry to follow") {
  for (const bool append : {true, false}) {
    MemoryDisk state;
    Rig rig;
    rig.disk = &state;
    rig.start(config(fmt::format("path $DIR/d/out\nappend {}", append), "[]"));
    write_chunk(rig, "first");

    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tiny{10, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tiny);
    write_chunk(rig, "a second that is too long");
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);

    CHECK(rig.take_log().find("File too large; trying again") != std::string::npos);
    CHECK(system_disk().list(rig.dir / "d").size() == 1);
    rig.flush();
    CHECK((append ? rig.dir.read("d/out.log") : rig.dir.read("d/out_0.log") + rig.dir.read("d/out_1.log")) ==
          "first\na second that is too long\n");
  }
}

std::string formatted(std::string_view options, const std::string& record) {
  Rig rig;
  rig.clock.advance(50ms);
  rig.start(fmt::format(
      R"(
      <source>
        @type feed
      </source>
      <match **>
        @type stdout
        <format>
          @type {}
        </format>
      </match>
    )",
      options));
  rig.feed("app", {record});
  return rig.take_printed();
}

TEST_CASE("formats keep a record on its line, and its fields apart") {
  const std::string awkward = R"({"a":"x\ty\nz","b:c":"p,q","d":"","e":null})";
  CHECK(formatted("ltsv", awkward) == "a:x y z\tb c:p,q\td:\te:\n");
  CHECK(formatted("tsv\nkeys a,f,b:c", awkward) == "x\\ty\\nz\t\tp,q\n");
  CHECK(formatted("csv\nfields a,b:c,d,e,f\nforce_quotes false", awkward) == "\"x\ty\nz\",\"p,q\",\"\",,\n");
  CHECK(formatted("csv\nfields b:c,e\nforce_quotes false\ndelimiter TAB", awkward) == "p,q\t\n");
}

TEST_CASE("formats take fluentd's options") {
  const std::string record = R"({"a":1})";
  CHECK(formatted("out_file\ntimezone +09:00", record) == "2021-01-01T09:00:00+09:00\tapp\t{\"a\":1}\n");
  CHECK(formatted("out_file\ntime_type float\noutput_tag false", record) == "1609459200.05\t{\"a\":1}\n");
  CHECK(formatted("out_file\ntime_type unixtime\ndelimiter COMMA", record) == "1609459200,app,{\"a\":1}\n");
  CHECK(formatted("out_file\noutput_time false\nnewline crlf", record) == "app\t{\"a\":1}\r\n");
  CHECK(formatted("single_value\nmessage_key a\nadd_newline false", record) == "1");
  CHECK(formatted("single_value", record) == "\n");
  CHECK(formatted("stdout\ntime_format %Y\nutc true\noutput_type ltsv", record) == "2021 app: a:1\n");
  CHECK(formatted("msgpack", record) == "\x81\xA1\x61\x01");
}

}  // namespace
}  // namespace lagline::test
