#include <array>

#include "formats/text.h"
#include "plugins/parser/named_groups.h"

namespace lagline {
namespace {

constexpr std::array<std::string_view, 20> kFormatNames{"format1",  "format2",  "format3",  "format4",  "format5",
                                                        "format6",  "format7",  "format8",  "format9",  "format10",
                                                        "format11", "format12", "format13", "format14", "format15",
                                                        "format16", "format17", "format18", "format19", "format20"};

struct MultilineParser {
  std::optional<Regex> first_line;
  std::optional<std::string> last_format;  // only declares the formats; configure() reads each from the section
  bool unmatched_lines = false;
  ParseOptions common;
  LineGrouping line_grouping;

  static void describe(Schema<MultilineParser>& s) {
    using Self = MultilineParser;
    s.summary("Reads records of several lines, such as stack traces. tail joins the lines; see tail.md.");
    s.from_fluentd();
    s.option("format_firstline", &Self::first_line)
        .help("Matches a record's first line. Without it, a record ends as soon as the formats match.");
    s.option(kFormatNames[0], &Self::last_format)
        .required()
        .help("`/.../`. The formats are joined into one expression, in which `.` matches a newline too.");
    for (const std::string_view name : std::span(kFormatNames).subspan(1)) {
      s.option(name, &Self::last_format).help("Continues the format before it.");
    }
    s.option("unmatched_lines", &Self::unmatched_lines)
        .defaults_to("false")
        .help("Make a record with the field unmatched_line of text that the formats do not match.");
    s.include(&Self::common);
    s.refuse("format21", "there are at most 20 formats");
    s.example({.config = "format1 /^user (?<user>\\w+)\\n/\nformat2 /took (?<took>\\d+)ms/",
               .in = "user ann\ntook 12ms",
               .out = R"({"user":"ann","took":"12"})"});
  }

  void configure(const Setup& setup) {
    const std::string pattern = joined_formats(setup);
    located_at(setup.where("format1"), [&] {
      line_grouping = {first_line, Regex(pattern, {.dot_matches_newline = true})};
    });
    require_named_group(line_grouping.whole, setup, "format1");
    common.configure(setup);
  }

  static std::string joined_formats(const Setup& setup) {
    std::string pattern;
    std::string_view missing;
    for (const std::string_view name : kFormatNames) {
      const Parameter* format = setup.section().find(name);
      if (format == nullptr) {
        missing = name;
        continue;
      }
      if (!missing.empty()) fail_at(format->key_at, "{} needs a {} before it", name, missing);
      const std::string& text = format->value;
      if (text.size() < 2 || !text.starts_with('/') || !text.ends_with('/')) {
        fail_at(format->value_at, "{} must stand between slashes, with no flags", name);
      }
      pattern.append(text, 1, text.size() - 2);
    }
    return pattern;
  }

  void read(const Line& line) const {
    thread_local RegexMatch match;
    for (std::string_view rest = line.text; !trim(rest).empty();) {
      const Regex::Outcome outcome = line_grouping.whole.search(rest, match);
      if (outcome != Regex::Outcome::Match) return pass_over(rest, why_unmatched(outcome), line);
      const std::string_view matched = match.group(0).value_or(rest);
      if (matched.empty()) return pass_over(rest, why_unmatched(Regex::Outcome::NoMatch), line);

      // With format_firstline, it is usual for the formats to leave out a line that only marks the start.
      const std::string_view before = rest.substr(0, matched.data() - rest.data());
      const size_t newline = before.rfind('\n');
      if (!first_line && newline != std::string_view::npos) {
        pass_over(before.substr(0, newline), "the formats match only what follows it", line);
      }
      add_groups(line_grouping.whole, match, line);
      common.finish(line);
      rest.remove_prefix(before.size() + matched.size());
      if (rest.starts_with('\n')) rest.remove_prefix(1);
    }
  }

  void pass_over(std::string_view text, std::string_view cause, const Line& line) const {
    if (trim(text).empty()) return;
    if (!unmatched_lines) return line.reject(kUnmatchedLine, cause, text);
    line.add_record().append("unmatched_line", Value::text(text));
  }
};

const RegisterParser<MultilineParser> registered{"multiline"};

}  // namespace
}  // namespace lagline
