#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

TEST_SUITE_BEGIN("tail");

TEST_CASE_FIXTURE(TailRig, "lines are read once, as they are written") {
  write("app.log", "a\nb\n");
  follow();
  CHECK(lines() == Lines{"a", "b"});
  append("app.log", "c\n");
  CHECK(lines() == Lines{"c"});
  crash();
  append("app.log", "d\n");
  resume();
  CHECK(lines() == Lines{"d"});
}

TEST_CASE_FIXTURE(TailRig, "without read_from_head, a first start skips the whole lines that are there") {
  write("app.log", "old\nhalf");
  follow("");
  append("app.log", " a line\n");
  CHECK(lines() == Lines{"half a line"});
}

TEST_CASE_FIXTURE(TailRig, "half a line waits for its rest, also over a restart") {
  write("app.log", "a\nhalf");
  follow();
  pass(1h);
  CHECK(lines() == Lines{"a"});
  stop();
  append("app.log", " and the rest\n");
  resume();
  CHECK(lines() == Lines{"half and the rest"});
}

TEST_CASE_FIXTURE(TailRig, "partial_line_flush_interval takes a quiet last line, and later its newline is no line") {
  write("app.log", "a\nb");
  follow("read_from_head true\npartial_line_flush_interval 2s");
  pass(1s);
  append("app.log", "b");
  settle();
  pass(1500ms);
  CHECK(lines() == Lines{"a"});
  pass(1s);
  CHECK(lines() == Lines{"bb"});
  append("app.log", "\r\nc\n");
  CHECK(lines() == Lines{"c"});
}

TEST_CASE_FIXTURE(TailRig, "--once takes a last line without a newline only if it parses") {
  const std::string once = config("read_from_head true", "@type json");
  write("app.log", "{\"n\":1}\n{\"n\":");
  run_once(once);
  CHECK(take_records() == Lines{R"({"n":1})"});
  CHECK(logged("app.log:2: the last line has no newline and does not parse") == 1);
  append("app.log", "2}");
  run_once(once);
  CHECK(take_records() == Lines{R"({"n":2})"});
  run_once(once);
  CHECK(take_records().empty());
}

TEST_CASE_FIXTURE(TailRig, "--once does not take lines that end in CR alone for one line") {
  write("app.log", "a\rb\r");
  run_once(config("read_from_head true"));
  CHECK(take_records().empty());
  CHECK(logged("only LF or CRLF ends a line") == 1);
}

TEST_CASE_FIXTURE(TailRig, "a BOM and CRLF are taken off, and none keeps blank lines") {
  write("app.log", "\xEF\xBB\xBF"s + "a\r\n\r\nb\n");
  follow();
  CHECK(lines() == Lines{"a", "", "b"});
}

TEST_CASE_FIXTURE(TailRig, "a file in UTF-16 or gzip is left unread, with one message") {
  write("bom.log", "\xFF\xFE"s + "a\0\n\0"s);
  write("bare.log", "\0a\0b\0\n"s);
  write("old.gz", "\x1F\x8B\x08\n");
  follow("path $DIR/logs/*\nread_from_head true");
  append("bom.log", "b\0\n\0"s);
  CHECK(lines().empty());
  CHECK(logged("bom.log: it is in UTF-16") == 1);
  CHECK(logged("bare.log: it is in UTF-16") == 1);
  CHECK(logged("old.gz: it is compressed") == 1);
}

TEST_CASE_FIXTURE(TailRig, "a line may be longer than a chunk") {
  const std::string long_line(5'000'000, 'x');
  write("app.log", "a\n" + long_line.substr(0, 300'000));
  follow();
  CHECK(lines() == Lines{"a"});
  append("app.log", long_line.substr(300'000) + "\nb\n");
  const bool whole = lines() == Lines{long_line, "b"};
  CHECK(whole);
}

TEST_CASE_FIXTURE(TailRig, "a line over max_line_size costs only itself") {
  write("app.log", "1234567\n12345678\nb\n" + std::string(400'000, 'x'));
  follow("read_from_head true\nmax_line_size 8");
  CHECK(lines() == Lines{"1234567", "b"});
  append("app.log", "x\nc\n");
  CHECK(lines() == Lines{"c"});
  CHECK(dropped("line_too_long") == 2);
  CHECK(logged("app.log:2: a line of 9 B is over max_line_size; it starts: 12345678") == 1);
  CHECK(logged("app.log:4: a line of 390") == 1);
}

TEST_CASE_FIXTURE(TailRig, "a line that does not parse is counted, reported and sent to @ERROR") {
  write("app.log", "{\"n\":1}\n\nnot \x1B json\n{\"n\":2}\n");
  start(config("read_from_head true", "@type json") + "<label @ERROR>\n<match **>\n@type capture\n</match>\n</label>");
  CHECK(take_records() == Lines{R"({"n":1})", R"({"n":2})", R"({"unmatched_line":"not \u001b json"})"});
  CHECK(dropped("unmatched_line") == 1);
  CHECK(logged("$DIR/logs/app.log:3: not JSON: expected a value; the line is: not \\") == 1);
}

TEST_CASE_FIXTURE(TailRig, "where lines were not counted, a bad one is placed by its offset") {
  write("app.log", "{}\n");
  follow("", "@type json");
  append("app.log", "{}\nbad\n");
  settle();
  CHECK(logged("app.log at byte 6: not JSON") == 1);
}

TEST_CASE_FIXTURE(TailRig, "emit_unmatched_lines keeps a bad line in its place, and path_key yields to the record") {
  write("app.log", "bad\n{\"file\":1}\n");
  follow("read_from_head true\nemit_unmatched_lines true\npath_key file", "@type json");
  CHECK(take_records() ==
        Lines{fmt::format(R"({{"unmatched_line":"bad","file":"{}"}})", log("app.log")), R"({"file":1})"});
  CHECK(dropped("unmatched_line") == 0);
}

TEST_CASE_FIXTURE(TailRig, "files take turns") {
  write("a.log", "a1\na2\na3\n");
  write("b.log", "b1\nb2\n");
  follow("path $DIR/logs/*.log\nread_from_head true\nread_lines_limit 1");
  const Lines read = lines();
  const bool alternate = read == Lines{"a1", "b1", "a2", "b2", "a3"} || read == Lines{"b1", "a1", "b2", "a2", "a3"};
  CHECK(alternate);
}

TEST_CASE_FIXTURE(TailRig, "unread bytes are measured at the scrape") {
  write("app.log", "a\nhalf");
  follow();
  const Lines gauge{"lagline_tail_unread_bytes", R"(plugin_id="in")", "logs/app.log"};
  CHECK(metric(gauge) == 4);
  append("app.log", "way\n");
  CHECK(metric(gauge) == 8);
  settle();
  CHECK(metric(gauge) == 0);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
