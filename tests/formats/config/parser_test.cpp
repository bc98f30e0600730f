#include "formats/config/parser.h"

#include <map>

#include "formats/config/tag_pattern.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

struct FakeEnvironment final : ConfigEnvironment {
  std::map<std::string, std::string, std::less<>> files;

  std::vector<ConfigFile> include(std::string_view pattern, const Location& /*from*/) override {
    return {{std::string(pattern), files.find(pattern)->second}};
  }
  Evaluated evaluate(std::string_view code, const Location& /*at*/) override { return {fmt::format("<{}>", code)}; }
};

Section parse(std::string text, FakeEnvironment environment = {}) {
  return parse_config({"f", std::move(text)}, environment);
}
std::string value_of(const std::string& line) { return parse(line).parameters.at(0).value; }

TEST_CASE("a value's first character selects its form") {
  CHECK(value_of("k a b  \r\n") == "a b");
  CHECK(value_of("k a#b #c") == "a#b");
  CHECK(value_of("k # note") == "# note");
  CHECK(value_of("k").empty());
  CHECK(value_of(R"(k 'a\'b\d#{x}' # note)") == R"(a'b\d#{x})");
  CHECK(value_of("k \"a\\tb\\#{x}\\\n c\n d\"") == "a\tb#{x} c\n d");
  CHECK(value_of(R"(k "x#{ENV["A}"]}y")") == R"(x<ENV["A}"]>y)");
  CHECK(value_of("k [1, # one\n {\"a\": \"#{b}]\"}]") == R"([1,{"a":"<b>]"}])");
  CHECK(value_of("\xEF\xBB\xBFk 1\nk 2") == "2");
}

TEST_CASE("sections nest, and an include is spliced where it stands") {
  FakeEnvironment environment;
  environment.files["inner"] = R"(b 2
<parse>
</parse>
)";
  const Section root = parse(R"(<match a.** "b"> # note
  a 1
  @include inner
</match>
)",
                             environment);
  const Section& match = root.sections.at(0);
  CHECK(match.argument == "a.** \"b\"");
  CHECK(match.find("a")->value_at.to_string() == "f:2:5");
  CHECK(match.find("b")->key_at.to_string() == "inner:1:1");
  CHECK(match.sections.at(0).name == "parse");
}

TEST_CASE("a syntax error names its place and its cause") {
  const auto error = [](const std::string& text) { return error_of([&] { parse(text); }); };
  CHECK(error("<source>\n  a 1\n") == "f:1:1: <source> is not closed; add </source>");
  CHECK(error("<source>\n</match>") == "f:2:1: expected </source> to close the section from line 1, not </match>");
  CHECK(error("</source>") == "f:1:1: </source> closes nothing");
  CHECK(error("k 'a' b") == "f:1:7: only a comment may follow on this line");
  CHECK(error(R"(k "\d")") == R"(f:1:4: \d is not an escape in double quotes; write \\d, or use single quotes)");
  CHECK(error("k [a-z]+").starts_with("f:1:4: not JSON: expected a value; a value that starts with [ or {"));

  FakeEnvironment circle;
  circle.files["self"] = "@include self";
  CHECK(error_of([&] { parse("@include self", circle); }).ends_with("does a file include itself?"));
}

TEST_CASE("tag patterns match as fluentd's do") {
  const auto matched = [](std::string_view pattern) {
    std::string tags;
    for (const char* tag : {"a", "a.b", "a.b.z", "a.z", "ab", "ab.c", "z", "b.z"}) {
      if (TagPattern(pattern).matches(tag)) tags.append(tags.empty() ? "" : " ").append(tag);
    }
    return tags;
  };
  CHECK(matched("a.*") == "a.b a.z");
  CHECK(matched("a.**") == "a a.b a.b.z a.z");
  CHECK(matched("**.z") == "a.b.z a.z z b.z");
  CHECK(matched("a.**.z") == "a.b.z a.z");
  CHECK(matched("a**") == "a a.b a.b.z a.z ab ab.c");
  CHECK(matched("{z,a.{b,z}} ab") == "a.b a.z ab z");
  CHECK(matched("/a.?/") == "a ab");
  CHECK(matched("") == matched("*.**"));
}

}  // namespace
}  // namespace lagline::test
