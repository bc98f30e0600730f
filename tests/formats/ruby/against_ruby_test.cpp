#include <fstream>

#include "formats/text.h"
#include "tests/formats/ruby/fixture.h"

namespace lagline::test {
namespace {

const std::map<std::string, Lines> kSamples{
    {"TEXT", {"''", "'abc'", "' a  b c '", "'a,b,,c,,'", "',Éa-bé'", R"("\tab\r\n")"}},
    {"NUMBER", {"0", "0.0", "2", "(-7)", "1250", "2.5", "(-0.25)", "5.015", "2.675", "1709600523.045"}},
    {"INDEX", {"0", "1", "2", "3", "4", "9", "(-1)", "(-2)", "(-4)", "(-9)"}},
    {"ANY", {"nil", "false", "true", "0", "2", "2.0", "7", "''", "'ab'", "'2'", "[2, 'a', nil]", "({'a' => [1.5]})"}},
    {"PATTERN", {"','", "' '", "''", "/,/", "//", R"(/\s*/)", "/(,)|(b)/", "/,+/", "/^/", "/$/", "/(?=b)/"}},
    {"PATH", {"''", "'/'", "'a'", "'/a'", "'a/'", "'/var//log/a.b.log'", "'a.d/.rc'", "'.log'", "'x//'"}},
    {"LIST", {"[]", "[3, 1, 2, 1]", "%w[b a ab]", "[0.1, 0.2, 0.3, 1]", "[nil, false]", "[[2, 'b'], [1, ['a']], []]"}},
    {"DIGITS",
     {"'12'", "' -1_000 '", "'0x1f'", "'017'", "'09'", "'0b11'", "'1.50'", "'1e3'", "'1.'", "'12x'", "'_1'", "''",
      "'0'", "nil", "2.9", "(-7)"}},
    {"IP",
     {"'10.1.2.3'", "'10.0.0.0/8'", "'172.32.0.1'", "'192.168.7.9/24'", "'127.0.0.1'", "'169.254.1.1'", "'::1'", "'::'",
      "'[fe80::1]'", "'FD00:0:0::5/64'", "'1.2.3'", "'1.2.3.4/33'", "'host'", "''", "nil"}},
    {"STAMP",
     {"'2024-03-05T10:02:03Z'", "'2024-03-05T10:02:03.25+09:00'", "'2024-07-05T23:02:03-0400'", "'2024-03-05'",
      "'2024-03-05T10:02:03+00:00'", "'2024-03-05 10:02:03 UTC'", "'2024/03/05 10:02:03,250'", "'20240305T100203+0530'",
      "'Tue, 05 Mar 2024 10:02:03 GMT'", "'Tue Mar 05 10:02:03 PST 2024'", "'Tue Mar 05 10:02:03.25 2024'"}},
};

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  for (size_t at = 0; (at = text.find(old_part, at)) != std::string::npos; at += new_part.size()) {
    text.replace(at, old_part.size(), new_part);
  }
  return text;
}

/// Adds `code` with each <KIND> and each <KIND2> in it standing for each sample of that kind.
void expand(const std::string& code, Lines& cases) {
  for (const auto& [kind, samples] : kSamples) {
    for (const std::string& hole : {"<" + kind + ">", "<" + kind + "2>"}) {
      if (code.find(hole) == std::string::npos) continue;
      for (const std::string& sample : samples) expand(replaced(code, hole, sample), cases);
      return;
    }
  }
  cases.push_back(code);
}

Lines read_cases() {
  Lines cases;
  std::ifstream file(LAGLINE_SOURCE_DIR "/tests/formats/ruby/cases.txt");
  for (std::string line; std::getline(file, line);) {
    if (!line.empty() && !line.starts_with('#')) expand(line, cases);
  }
  return cases;
}

TEST_CASE_FIXTURE(RubyFixture, "code gives the same result, and leaves the same record, as in Ruby") {
  Lines codes;
  Lines questions;
  Lines ours;
  const Lines cases = read_cases();
  REQUIRE(cases.size() > 1000);
  for (const std::string_view zone_name : {"Asia/Tokyo", "America/New_York"}) {
    zone = TimeZone::parse(zone_name);
    for (const std::string& code : cases) {
      if (zone_name != "Asia/Tokyo" && ascii_lower(code).find("time") == std::string::npos) continue;
      codes.push_back(fmt::format("{}, in {}", code, zone_name));
      questions.push_back(fmt::format("{}\t{}\t{}", zone_name, kRecord, code));
      std::optional<ruby::Expression> expression;
      std::string answer = error_of([&] { expression = compile(replaced(code, "¶", "\n")); });
      if (expression && error_of([&] { answer = run(*expression); }) != "no error") answer = "raises";
      ours.push_back(answer);
    }
  }
  const Lines theirs = ask_oracle("ruby", "ruby_expression.rb", questions);
  for (size_t i = 0; i < codes.size(); ++i) CHECK_MESSAGE(ours[i] == theirs[i], codes[i]);
}

}  // namespace
}  // namespace lagline::test
