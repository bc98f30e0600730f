#include "formats/encoding.h"
#include "plugins/input/tail/unread_gauge.h"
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

TEST_CASE_FIXTURE(TailRig, "a whole JSON line without its newline is delivered after 5 seconds, once") {
  write("app.log", R"({"m":"a"})");
  follow("read_from_head true", "@type json");
  pass(4s);
  CHECK(lines().empty());
  pass(1s);
  CHECK(lines() == Lines{"a"});
  SUBCASE("while running") {}
  SUBCASE("over a crash") { crash(), resume(); }
  append("app.log", "\n{\"m\":\"b\"}\r");
  settle();
  pass(5s);
  append("app.log", "\n{\"m\":\"c\"}");
  CHECK(lines() == Lines{"b"});
  write("app.log", "");
  CHECK(lines() == Lines{"c"});
  CHECK(dropped("unmatched_line") + events("gap") == 0);
}

TEST_CASE_FIXTURE(TailRig, "half a JSON line shows as waiting, and is no problem") {
  write("app.log", R"({"m":"a","inner":{})");
  follow("read_from_head true", "@type json");
  CHECK(status().find("its last line or record is not finished") != std::string::npos);
  pass(1h);
  CHECK(lines().empty());
  CHECK(metric({"lagline_tail_unread_bytes"}) == 19);
  CHECK(metric({"oldest_waiting_age"}) == 3600);
  CHECK(status().find(R"("problems":[])") != std::string::npos);
  append("app.log", "}\n");
  CHECK(lines() == Lines{"a"});
  CHECK(metric({"oldest_waiting_age"}) == 0);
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

TEST_CASE_FIXTURE(TailRig, "a file marked as UTF-16 is left unread, with one message") {
  write("bom.log", "\xFF\xFE"s + "a\0\n\0"s);
  follow("path $DIR/logs/*\nread_from_head true");
  append("bom.log", "b\0\n\0"s);
  CHECK(lines().empty());
  CHECK(logged("bom.log: it is in UTF-16; set from_encoding UTF-16") == 1);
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
  start(config("read_from_head true", "@type json") + R"(
    <label @ERROR>
      <match **>
        @type capture
      </match>
    </label>
  )");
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

std::string encoded(std::string_view text, std::string_view encoding) {
  std::string bytes;
  Encoding(encoding).from_utf8(bytes, text);
  return bytes;
}

TEST_CASE_FIXTURE(TailRig, "UTF-16 and UTF-32 are read a byte at a time, over crashes") {
  // In UTF-16, the bytes of a newline stand across the first three characters, and the last starts with a zero.
  const std::string text = "\u0A41\u4E00\u0A41\r\n\n\u4E00\U0001F600\n";
  for (const std::string name : {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}) {
    for (const bool marked : {false, true}) {
      INFO(name, marked);
      std::filesystem::remove_all(dir / "state");
      write("app.log", "");
      follow("from_encoding " + (marked ? name.substr(0, 6) : name));
      int count = 0;
      for (const char byte : encoded((marked ? "\uFEFF" : "") + text, name)) {
        append("app.log", {&byte, 1});
        settle();
        if (++count % 7 != 0) continue;
        crash();
        resume();
      }
      CHECK(lines() == Lines{"\u0A41\u4E00\u0A41", "", "\u4E00\U0001F600"});
    }
  }
}

TEST_CASE_FIXTURE(TailRig, "in UTF-16, a first start skips whole lines, and long lines are read or dropped whole") {
  const std::string long_line(200'000, 'x');
  write("app.log", encoded("\uFEFFold\nhalf", "UTF-16LE"));
  follow("encoding utf-8\nfrom_encoding utf-16\nmax_line_size 500k");
  append("app.log", encoded(fmt::format("way\n{0}\n{0}{0}\nend\n", long_line), "UTF-16LE"));
  const bool right = lines() == Lines{"halfway", long_line, "end"};
  CHECK(right);
  CHECK(logged("is over max_line_size; it starts: xxx") == 1);
}

TEST_CASE_FIXTURE(TailRig, "a file whose mark contradicts from_encoding is left unread") {
  write("other.log", encoded("\uFEFFa\n", "UTF-16BE"));
  follow("path $DIR/logs/*\nread_from_head true\nfrom_encoding UTF-16LE");
  CHECK(lines().empty());
  CHECK(logged("other.log: it is in UTF-16; set from_encoding UTF-16") == 1);
}

TEST_CASE_FIXTURE(TailRig, "text is converted before it is parsed, and what is replaced is counted") {
  const auto read = [&](const std::string& options, std::string_view bytes, std::string_view parser = "@type none") {
    std::filesystem::remove_all(dir / "state");
    write("app.log", bytes);
    follow("read_from_head true\n" + options, parser);
    return lines();
  };
  CHECK(read("encoding utf-8\nfrom_encoding iso-8859-1", "caf\xE9\n") == Lines{"café"});
  CHECK(read("encoding windows-1252", "\x80\n") == Lines{"€"});
  // The second byte of this character is a backslash.
  CHECK(read("from_encoding Shift_JIS", "{\"a\":\"\x95\x5C\"}\n", "@type json") == Lines{"表"});
  CHECK(events("bytes_replaced") == 0);
  CHECK(read("from_encoding Shift_JIS", "a\n\x95\nb\n") == Lines{"a", "\uFFFD", "b"});
  CHECK(logged("app.log:2: bytes that are not CP932 were replaced") == 1);
  CHECK(read("from_encoding UTF-16LE", "\x00\xD8z\0\n\0"s) == Lines{"\uFFFDz"});
  CHECK(read("encoding utf-8\nfrom_encoding ascii-8bit", "é\xFF\xFF\n") == Lines{"é\uFFFD\uFFFD"});
  CHECK(events("bytes_replaced") == 2);
  const std::string plain(70, 'a');
  CHECK(read("", plain + "é\n" + plain + "\xFF\nc\n") == Lines{plain + "é", plain + "\uFFFD", "c"});
  CHECK(events("not_utf8") == 1);
  CHECK(logged("app.log:2: the line is not UTF-8") == 1);
}

TEST_CASE_FIXTURE(TailRig, "read_bytes_limit_per_second slows each file by itself") {
  std::string text;
  for (int line = 0; line < 1000; ++line) text += std::string(99, 'x') + "\n";
  write("busy.log", text);
  write("quiet.log", "");
  follow("path $DIR/logs/*\nread_from_head true\nread_bytes_limit_per_second 10000");
  CHECK(lines().size() == 100);
  append("quiet.log", "a\n");
  CHECK(lines() == Lines{"a"});
  for (int step = 0; step < 20; ++step) pass(250ms);
  CHECK(lines().size() == 500);
  for (int step = 0; step < 20; ++step) pass(250ms);
  CHECK(lines().size() == 400);
}

TEST_CASE_FIXTURE(TailRig, "the figures list the open files, and count those that were closed") {
  write("app.log", "ab\n");
  const tail::FileId id = tail::status_of(log("app.log"))->id;
  tail::UnreadGauge gauge;
  auto file = tail::OpenFile::open(log("app.log"), id);
  gauge.set(1, {id, "app.log"}, file);
  gauge.set(1, {id, "app.log", "", tail::Position::at(*file, 3)}, file);
  gauge.note_throttled(1);
  TailStats figures = gauge.figures();
  REQUIRE(figures.files.size() == 1);
  CHECK(figures.files[0].position == 3);
  CHECK(figures.files[0].inode == id.inode);
  CHECK(figures.closed == 0);
  file.reset();
  figures = gauge.figures();
  CHECK(figures.files.empty());
  CHECK(fmt::format("{} {} {}", figures.opened, figures.closed, figures.throttled) == "1 1 1");
}

struct Multiline : TailRig {
  static constexpr std::string_view kParser = R"(
    @type multiline
    format_firstline /^#/
    format1 /^#(?<text>.*)/
  )";
  void follow_records(const std::string& options = "") { follow("read_from_head true\n" + options, kParser); }
};

TEST_CASE_FIXTURE(Multiline, "the last record waits in the file, over a stop too") {
  write("app.log", "\xEF\xBB\xBF#a\r\n 1\r\n#b\n 1\n");
  follow_records("pos_file $DIR/app.pos");
  CHECK(lines() == Lines{"a\n 1"});
  pass(4s);
  stop();
  CHECK(dir.read("app.pos").find("\t000000000000000b\t") != std::string::npos);
  append("app.log", " 2\n#");
  resume();
  CHECK(lines().empty());
  append("app.log", "c\n");
  CHECK(lines() == Lines{"b\n 1\n 2"});
}

TEST_CASE_FIXTURE(Multiline, "a quiet file's last record is delivered after 5 seconds, whatever the wall clock does") {
  write("app.log", "#crash\n at a\n");
  follow_records();
  pass(4s);
  append("app.log", " at b\n#ha");
  clock.set(clock.now() + 48h);
  settle();
  pass(4s);
  CHECK(lines().empty());
  clock.set(clock.now() - 96h);
  pass(1s);
  CHECK(lines() == Lines{"crash\n at a\n at b"});
  crash();
  append("app.log", "lf\n");
  resume();
  pass(5s);
  CHECK(lines() == Lines{"half"});
}

TEST_CASE_FIXTURE(Multiline, "a record whose writer stopped in the middle of a line is given longer") {
  write("app.log", "#a\n at o");
  follow_records();
  pass(29s);
  append("app.log", "ne\n at t");
  CHECK(lines().empty());
  pass(30s);
  CHECK(lines() == Lines{"a\n at one"});
}

TEST_CASE_FIXTURE(Multiline, "multiline_flush_interval takes a quiet record, and lines without a first are counted") {
  write("app.log", "stray\n\n#a\n");
  follow_records("multiline_flush_interval 2s\nemit_unmatched_lines true");
  pass(1s);
  append("app.log", " 1\n");
  settle();
  pass(1500ms);
  CHECK(lines() == Lines{"stray"});
  pass(1s);
  CHECK(lines() == Lines{"a\n 1"});
  append("app.log", " 2\n#b\n#c\n");
  CHECK(lines() == Lines{" 2", "b"});
  CHECK(events("unmatched_line") == 2);
  CHECK(logged("app.log:5: it follows no line that matches format_firstline; the line is:  2") == 1);
}

TEST_CASE_FIXTURE(Multiline, "rotation and deletion end the last record, however long the flush interval") {
  write("app.log", "#a\n#b\n 1\n");
  follow_records("multiline_flush_interval 1h");
  SUBCASE("rename") { rename("app.log", "app.log.1"); }
  SUBCASE("rename to a followed name") {
    follow_records("multiline_flush_interval 1h\npath $DIR/logs/app.log*");
    rename("app.log", "app.log.1");
  }
  SUBCASE("copytruncate") { copy("app.log", "app.log.1"); }
  SUBCASE("deletion") { remove("app.log"); }
  write("app.log", "#c\n");
  settle();
  pass(1s);
  pass(6s);
  CHECK(lines() == Lines{"a", "b\n 1"});
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(Multiline, "a waiting record outlives a truncation that leaves no copy") {
  SUBCASE("the only record") { write("app.log", "#b\n 1\n"); }
  SUBCASE("a later record") { write("app.log", "#a\n#b\n 1\n"); }
  follow_records();
  take_records();
  write("app.log", "");
  CHECK(lines() == Lines{"b\n 1"});
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(Multiline, "a waiting record that came too late for copytruncate's copy is delivered") {
  write("app.log", "#a\n#b\n");
  follow_records();
  write("app.log.1", "#a\n");
  write("app.log", "");
  CHECK(lines() == Lines{"a", "b"});
}

TEST_CASE_FIXTURE(Multiline, "--once takes the last record, with a last line that has no newline") {
  for (const std::string_view text : {"#a\n#b\n 1\n", "#a\n#b\n 1"}) {
    std::filesystem::remove_all(dir / "state");
    write("app.log", text);
    run_once(config("read_from_head true", kParser));
    run_once(config("read_from_head true", kParser));
    CHECK(take_records() == Lines{R"({"text":"a"})", R"({"text":"b\n 1"})"});
  }
  append("app.log", "\n#c\n#d");
  run_once(config("read_from_head true", kParser));
  CHECK(take_records() == Lines{R"({"text":"c"})", R"({"text":"d"})"});
}

TEST_CASE_FIXTURE(Multiline, "a record may span many turns, and is cut at max_line_size") {
  std::string trace;
  for (int line = 0; line < 6000; ++line) trace += "\n" + std::string(99, 'x');
  write("app.log", fmt::format("#a{0}\n#b{0}{0}\n#c\n{1}\n#d\n#e\n", trace, std::string(1'100'000, 'y')));
  follow_records("max_line_size 1000003");
  const bool right = lines() == Lines{"a" + trace, "b" + (trace + trace).substr(0, 1'000'000), "c", "d"};
  CHECK(right);
  CHECK(dropped("unmatched_line") == 2000);
  CHECK(dropped("line_too_long") == 1);
  CHECK(logged("app.log:16003: the record before this line is cut, as it would be over max_line_size") == 1);
}

TEST_CASE_FIXTURE(Multiline, "without format_firstline, a record ends as soon as it matches") {
  write("app.log", encoded("begin 1\nend\nnoise\nbegin 2\n", "UTF-16BE"));
  follow("read_from_head true\nfrom_encoding UTF-16BE", R"(
    @type multiline
    format1 /^begin (?<n>\d)\n/
    format2 /end/
  )");
  CHECK(lines() == Lines{"1"});
  append("app.log", encoded("end\n", "UTF-16BE"));
  CHECK(lines() == Lines{"2"});
  CHECK(logged("app.log:3: the formats match only what follows it; the line is: noise") == 1);
  std::string noise;
  for (int line = 0; line < 600; ++line) noise += "noise\n";
  append("app.log", encoded(noise + "begin 3\nend\n", "UTF-16BE"));
  CHECK(lines() == Lines{"3"});
  CHECK(events("record_cut") == 1);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
