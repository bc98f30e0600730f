// multi_format, logfmt, klog, and a regular expression as @type.

#include "tests/plugins/parser/parser_rig.h"

namespace lagline::test {
namespace {

const std::string kJsonOrCri = R"(
  @type multi_format
  format_key as
  <pattern>
    format json
  </pattern>
  <pattern>
    format /^(?<time>\S+) (?<stream>std\w+) F (?<log>.*)$/
    format_name cri
    time_format %Y-%m-%dT%H:%M:%S%z
  </pattern>
)";

TEST_CASE_FIXTURE(Parsing, "multi_format takes the first pattern that reads a line, and keeps the lines' order") {
  CHECK(
      parse(kJsonOrCri, "2020-05-01T01:00:00+01:00 stdout F one\n[{\"a\":1},{\"a\":2}]\nneither\nsoon stderr F two") ==
      Lines{R"(2020-05-01T00:00:00.000Z {"stream":"stdout","log":"one","as":"cri"})",
            R"(2021-01-01T00:00:00.000Z {"a":1,"as":"json"})", R"(2021-01-01T00:00:00.000Z {"a":2,"as":"json"})"});
  CHECK(dropped("unmatched_line") == 1);
  CHECK(dropped("bad_time") == 1);
}

TEST_CASE_FIXTURE(Parsing, "multi_format moves on from a bad time, and from a line that is read in part") {
  const std::string parser =
      "@type multi_format\n<pattern>\nformat json\n</pattern>\n<pattern>\nformat none\n</pattern>";
  CHECK(record_of(parser, R"({"time":"soon"})") == R"({"message":"{\"time\":\"soon\"}"})");
  CHECK(parse(parser, "[{},1]") == Lines{R"(2021-01-01T00:00:00.000Z {"message":"[{},1]"})"});
}

TEST_CASE_FIXTURE(Parsing, "multi_format in the parser filter keeps a record's time") {
  start(kFeed + "<filter>\n@type parser\nkey_name log\n<parse>\n" + kJsonOrCri +
        "</parse>\n</filter>\n<match>\n@type capture\n</match>");
  feed("app", {R"({"log":"{\"a\":1}"})", R"({"log":"2020-05-01T00:00:00Z stderr F x"})"});
  CHECK(take_events() == Lines{R"(2021-01-01T00:00:00.000Z app {"a":1,"as":"json"})",
                               R"(2020-05-01T00:00:00.000Z app {"stream":"stderr","log":"x","as":"cri"})"});
}

TEST_CASE_FIXTURE(Parsing, "multi_format checks its patterns") {
  CHECK(refused("@type multi_format", "needs a <pattern> section"));
  CHECK(refused("@type multi_format\n<pattern>\n@type json\n</pattern>", "<pattern> needs format"));
  CHECK(refused("@type multi_format\n<pattern>\nformat jsn\n</pattern>", "did you mean json?"));
  CHECK(refused("@type multi_format\n<pattern>\nformat regexp\n</pattern>", "regexp needs expression"));
}

TEST_CASE_FIXTURE(Parsing, "a regular expression may stand for a parser's @type") {
  CHECK(parse("@type /^(?<time>\\d+) (?<log>.*)$/\ntime_format %Y%m%d\nutc", "20200501 hello") ==
        Lines{R"(2020-05-01T00:00:00.000Z {"log":"hello"})"});
  CHECK(refused("@type /(/", "is not valid"));
}

TEST_CASE_FIXTURE(Parsing, "logfmt reads quotes, numbers and bare keys") {
  const auto read = [&](std::string_view line) { return record_of("@type logfmt", line); };
  CHECK(read(R"(a="x \"y\" z" b="" c="1" d=true e= f)") ==
        R"({"a":"x \"y\" z","b":"","c":"1","d":"true","e":true,"f":true})");
  CHECK(read("a=-1 b=1.50 c=1e-3 d=007 e=12e34 f=1. g=- h=1.2.3 i=12345678901234567890") ==
        R"({"a":-1,"b":1.50,"c":1e-3,"d":"007","e":"12e34","f":"1.","g":"-","h":"1.2.3","i":12345678901234567890})");
  CHECK(read("url=/a?b=c\tné=é  url=/d") == R"({"url":"/d","né":"é"})");
  CHECK(read(R"(dir="C:\\" next="cut \)") == R"({"dir":"C:\\\\","next":"cut \\"})");
  CHECK(read("= == \"") == R"({"":true})");
  CHECK(read(" ") == "none");
  CHECK(parse("@type logfmt", "time=2020-05-01T00:00:00Z a=1") == Lines{R"(2020-05-01T00:00:00.000Z {"a":1})"});
}

TEST_CASE_FIXTURE(Parsing, "klog lines get the latest year that fits, and only one parser joins them") {
  const std::string text = "E1231 23:59:58.250000       7 a.go:1] failed\n12345 items\nI0101 00:00:00.000000 7 b.go:2]";
  const std::string first = R"(2020-12-31T23:59:58.250Z {"severity":"E","pid":"7","source":"a.go:1","message":"failed)";
  CHECK(parse("@type kubernetes\nutc", text) ==
        Lines{first + "\"}", R"(2021-01-01T00:00:00.000Z {"severity":"I","pid":"7","source":"b.go:2","message":""})"});
  CHECK(dropped("unmatched_line") == 1);
  CHECK(parse("@type multiline_kubernetes\nutc", text) == Lines{first + "\\n12345 items\"}"});
}

}  // namespace
}  // namespace lagline::test
