#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <set>

#include "formats/text.h"
#include "tests/pipeline/ruby/fixture.h"

namespace lagline::test {
namespace {

const std::map<std::string, Lines> kSamples{
    {"TEXT", {"''", "'abc'", "' a  b c '", "'a,b,,c,,'", "',Éa-bé'", R"("\tab\r\n")"}},
    {"NUMBER", {"0", "0.0", "2", "(-7)", "1250", "2.5", "(-0.25)", "5.015", "2.675", "1709600523.045"}},
    {"HALF", {"25", "(-35)", "0.5", "3.5", "(-2.5)", "0.125", "(-1.45)", "0.29", "1.17", "14.99", "time.to_f"}},
    {"PLACES", {"0", "1", "2", "6", "9", "(-1)", "(-2)", "(-5)"}},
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

/// The lines of a file of the project that are neither empty nor comments.
Lines lines_of(const std::string& path) {
  Lines lines;
  std::ifstream file(LAGLINE_SOURCE_DIR "/" + path);
  for (std::string line; std::getline(file, line);) {
    if (!line.empty() && !line.starts_with('#')) lines.push_back(line);
  }
  return lines;
}

Lines parts_of(std::string_view text, std::string_view separator) {
  Lines parts;
  const std::string broken = replaced(std::string(text), separator, "\n");
  for (const std::string_view part : split(broken, '\n')) parts.emplace_back(trim(part));
  return parts;
}

/// "Receiver: method" for each method in the manual's table.
std::set<std::string> listed_methods() {
  const Lines manual = lines_of("docs/ruby.md");
  std::set<std::string> methods;
  for (auto row = std::ranges::find(manual, "| Receiver | Methods |") + 2; row->starts_with('|'); ++row) {
    const Lines cells = parts_of(*row, "|");
    const Lines quoted = parts_of(cells.at(2), "`");
    for (size_t i = 1; i < quoted.size(); i += 2) {
      for (std::string name : parts_of(quoted[i], " ")) {
        name = name.substr(name.find('.') + 1);
        name = name.ends_with(']') ? "[]" : name.substr(0, name.find('('));
        if (!name.starts_with(':')) methods.insert(cells[1] + ": " + name);
      }
    }
  }
  return methods;
}

std::string call_of(const std::string& receiver, const std::string& method, const std::string& rest) {
  if (method == "[]") {
    const size_t close = rest.find(").") == std::string::npos ? rest.size() - 1 : rest.find(").");
    return receiver + '[' + rest.substr(1, close - 1) + ']' + rest.substr(close + 1);
  }
  if (!is_letter(method[0])) return receiver + ' ' + method + ' ' + rest;
  return (receiver.empty() ? "" : receiver + '.') + method +
         (rest == "-"             ? ""
          : rest.starts_with('{') ? ' ' + rest
                                  : rest);
}

struct AgainstRuby : RubyFixture {
  /// Returns Ruby's answers.
  Lines compare(const Lines& codes, std::string_view zone_name) {
    zone = TimeZone::parse(zone_name);
    Lines questions;
    for (const std::string& code : codes) questions.push_back(fmt::format("{}\t{}\t{}", zone_name, kRecord, code));
    Lines theirs = ask_oracle("ruby", "ruby_expression.rb", questions);
    for (size_t i = 0; i < codes.size(); ++i) {
      std::optional<ruby::Expression> expression;
      std::string ours = error_of([&] { expression = compile(replaced(codes[i], "¶", "\n")); });
      if (expression && error_of([&] { ours = run(*expression); }) != "no error") ours = "raises";
      CHECK_MESSAGE(ours == theirs[i], fmt::format("{}, in {}", codes[i], zone_name));
    }
    return theirs;
  }
};

TEST_CASE_FIXTURE(AgainstRuby, "code gives the same result, and leaves the same record, as in Ruby") {
  Lines cases;
  for (const std::string& line : lines_of("tests/pipeline/ruby/cases.txt")) expand(line, cases);
  REQUIRE(cases.size() > 1000);
  compare(cases, "Asia/Tokyo");
  std::erase_if(cases, [](const std::string& code) { return ascii_lower(code).find("time") == std::string::npos; });
  compare(cases, "America/New_York");
}

TEST_CASE_FIXTURE(AgainstRuby, "each method in the manual takes its usual arguments, as in Ruby") {
  const int most_for_one_way = is_sanitized() ? 4 : 12;
  std::mt19937 random(1);
  Lines codes;
  Lines methods;  // of each code
  std::string row;
  Lines receivers;
  for (const std::string& line : lines_of("tests/pipeline/ruby/arguments.txt")) {
    if (line.starts_with("== ")) {
      const size_t colon = (line + ' ').find(": ");
      row = line.substr(3, colon - 3);
      receivers = parts_of(line.substr(colon + 1), " ; ");
      continue;
    }
    const Lines sides = parts_of(line, " -> ");
    for (const std::string& method : parts_of(sides.at(0), " ")) {
      for (const std::string& way : parts_of(sides.at(1), " ;; ")) {
        Lines all;
        for (const std::string& receiver : receivers) expand(call_of(receiver, method, way), all);
        std::ranges::sample(all, std::back_inserter(codes), most_for_one_way, random);
        methods.resize(codes.size(), fmt::format("{}: {}", row, method));
      }
    }
  }
  const Lines answers = compare(codes, "Asia/Tokyo");
  std::set<std::string> untried = listed_methods();
  REQUIRE(untried.size() > 250);
  for (size_t i = 0; i < codes.size(); ++i) {
    if (answers[i] != "raises") untried.erase(methods[i]);
  }
  CHECK(Lines(untried.begin(), untried.end()) == Lines());
}

}  // namespace
}  // namespace lagline::test
