// The parsers that make a field of each named group: regexp, the web server logs, and multiline.

#include <array>

#include "formats/text.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

std::string_view why_not(Regex::Outcome outcome) {
  return outcome == Regex::Outcome::NoMatch ? "the expression does not match" : "the expression backtracks too much";
}

/// Null, with the line rejected, if there is no match. The result lasts until the thread's next search.
const RegexMatch* search(const Regex& expression, const Line& line) {
  thread_local RegexMatch match;
  const Regex::Outcome outcome = expression.search(line.text, match);
  if (outcome == Regex::Outcome::Match) return &match;
  line.reject(kUnmatchedLine, why_not(outcome));
  return nullptr;
}

void add_groups(const Regex& expression, const RegexMatch& match, Record& record) {
  for (const Regex::NamedGroup& group : expression.named_groups()) {
    if (const auto text = match.group(group.index)) record.set(group.name, Value::text(*text));
  }
}

void read_groups(const Regex& expression, const ParseOptions& common, const Line& line) {
  const RegexMatch* match = search(expression, line);
  if (match == nullptr) return;
  add_groups(expression, *match, line.add_record());
  common.finish(line);
}

void require_named_group(const Regex& expression, const Setup& setup, std::string_view option) {
  if (!expression.named_groups().empty()) return;
  fail_at(setup.where(option), "{} has no named group, such as (?<message>.*)", option);
}

struct RegexpParser {
  Regex expression;
  bool ignorecase = false;
  bool multiline = false;
  ParseOptions common;

  static void describe(Schema<RegexpParser>& s) {
    s.summary("Makes a text field of each named group of a regular expression that takes part in the match.");
    s.from_fluentd();
    s.option("expression", &RegexpParser::expression).required().help("Has at least one group like `(?<name>...)`.");
    s.option("ignorecase", &RegexpParser::ignorecase).defaults_to("false").help("The same as `/.../i`.");
    s.option("multiline", &RegexpParser::multiline).defaults_to("false").help("The same as `/.../m`.");
    s.include(&RegexpParser::common);
    s.example({.config = "expression /^(?<level>\\w+) (?<took>\\d+)ms$/\ntypes took:integer",
               .in = "INFO 12ms",
               .out = R"({"level":"INFO","took":12})"});
  }

  void configure(const Setup& setup) {
    if (ignorecase || multiline) {
      const std::string& text = setup.section().find("expression")->value;
      const size_t last = text.find_last_not_of("imx");
      const std::string_view slash = text.starts_with('/') && last > 0 && text[last] == '/' ? "" : "/";
      expression =
          Regex::from_config(fmt::format("{0}{1}{0}{2}{3}", slash, text, ignorecase ? "i" : "", multiline ? "m" : ""));
    }
    require_named_group(expression, setup, "expression");
    common.configure(setup);
  }

  void read(const Line& line) const { read_groups(expression, common, line); }
};

/// The common and combined log formats, between the fields that come `first` and `last`.
std::string access_log_pattern(std::string_view first, std::string_view last = {}) {
  // Within quotes, a quote that follows a backslash is text.
  constexpr std::string_view kRequest =
      R"re("(?:(?<method>(?:[^ "]|(?<=\\)")+)(?: +(?<path>(?:[^"]|(?<=\\)")*?)(?: +[^ "]*)?)?)?")re";
  constexpr std::string_view kQuoted = R"re([^"]*(?:(?<=\\)"[^"]*)*)re";
  return fmt::format(
      R"re(^{0} (?<user>\S*) \[(?<time>[^\]]*)\] {1} (?<code>\S+) (?<size>\S+)(?: "(?<referer>{2})" "(?<agent>{2})"{3})?[ \t\r]*$)re",
      first, kRequest, kQuoted, last);
}

constexpr std::string_view kAccessLogTime = "%d/%b/%Y:%H:%M:%S %z";
constexpr std::string_view kAccessLogLine =
    R"(192.0.2.7 - ann [05/Mar/2024:10:02:03 +0900] "GET /cart HTTP/1.1" 200 512 "-" "curl/8.0")";

struct Apache {
  static constexpr std::string_view kSummary = "Reads a common or combined access log, with every field as text.";
  static constexpr Example kExample{
      .in = kAccessLogLine,
      .out = R"({"host":"192.0.2.7","user":"ann","method":"GET","path":"/cart","code":"200","size":"512",)"
             R"("referer":"-","agent":"curl/8.0"})"};
  static constexpr std::array kTimeFormats{kAccessLogTime};
  static std::string pattern() { return access_log_pattern(R"((?<host>\S*) \S*)"); }
};

struct Nginx {
  static constexpr std::string_view kSummary = "Reads nginx's default access log, with every field as text.";
  static constexpr Example kExample{
      .in = kAccessLogLine,
      .out = R"({"remote":"192.0.2.7","host":"-","user":"ann","method":"GET","path":"/cart","code":"200",)"
             R"("size":"512","referer":"-","agent":"curl/8.0"})"};
  static constexpr std::array kTimeFormats{kAccessLogTime};
  static std::string pattern() {
    return access_log_pattern(R"((?<remote>\S*) (?<host>\S*))",
                              R"re((?:[ \t]+(?=\S)"?(?<http_x_forwarded_for>[^"\r\n]*)"?)?)re");
  }
};

struct ApacheError {
  static constexpr std::string_view kSummary = "Reads Apache's error log.";
  static constexpr Example kExample{
      .in = "[Tue Mar 05 10:02:03.250000 2024] [core:error] [pid 12] [client 192.0.2.7:4711] no such file",
      .out = R"({"level":"core:error","pid":"12","client":"192.0.2.7:4711","message":"no such file"})"};
  static constexpr std::array<std::string_view, 2> kTimeFormats{"%b %d %T.%N %Y", "%b %d %T %Y"};
  static std::string pattern() {
    return R"(^\[\S+ (?<time>[^\]]+)\] \[(?<level>[^\]]*)\](?: \[pid (?<pid>[^\]]*)\])?)"
           R"((?: \[client (?<client>[^\]]*)\])? (?<message>.*)$)";
  }
};

/// A regexp parser with an expression and a time format of its own. It skips blank lines.
template <class Format>
struct PresetParser {
  Regex expression;
  ParseOptions common;

  static void describe(Schema<PresetParser>& s) {
    s.summary(Format::kSummary);
    s.from_fluentd();
    s.option("expression", &PresetParser::expression).help("Takes the place of the built-in expression.");
    s.include(&PresetParser::common);
    s.example(Format::kExample);
  }

  void configure(const Setup& setup) {
    const Parameter* written = setup.section().find("expression");
    if (written == nullptr || written->kind != Parameter::Kind::Text) expression = Regex(Format::pattern(), {});
    require_named_group(expression, setup, "expression");
    common.configure(setup, {.formats = {Format::kTimeFormats.begin(), Format::kTimeFormats.end()}});
  }

  void read(const Line& line) const {
    if (!trim(line.text).empty()) read_groups(expression, common, line);
  }
};

struct Apache2Parser {
  Regex expression;
  ParseOptions common;

  static void describe(Schema<Apache2Parser>& s) {
    s.summary("Reads a common or combined access log. code and size are integers, and what is missing or `-` is null.");
    s.from_fluentd();
    s.include(&Apache2Parser::common);
    s.example({.in = kAccessLogLine,
               .out = R"({"host":"192.0.2.7","user":"ann","method":"GET","path":"/cart","code":200,"size":512,)"
                      R"("referer":null,"agent":"curl/8.0"})"});
  }

  void configure(const Setup& setup) {
    expression = Regex(Apache::pattern(), {});
    common.configure(setup, {.formats = {kAccessLogTime}});
  }

  void read(const Line& line) const {
    const RegexMatch* match = trim(line.text).empty() ? nullptr : search(expression, line);
    if (match == nullptr) return;
    Record& record = line.add_record();
    for (const Regex::NamedGroup& group : expression.named_groups()) {
      const std::optional<std::string_view> text = match->group(group.index);
      record.append(group.name, text ? value_of(group.name, *text) : Value());
    }
    common.finish(line);
  }

  static Value value_of(std::string_view name, std::string_view text) {
    if (name == "code" || name == "size") {
      const std::optional<int64_t> number = parse_integer(text);
      return number && (*number != 0 || name == "size") ? Value::integer(*number) : Value();
    }
    return text == "-" && name != "method" && name != "path" ? Value() : Value::text(text);
  }
};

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
      if (outcome != Regex::Outcome::Match) return pass_over(rest, why_not(outcome), line);
      const std::string_view matched = match.group(0).value_or(rest);
      if (matched.empty()) return pass_over(rest, why_not(Regex::Outcome::NoMatch), line);

      // With format_firstline, it is usual for the formats to leave out a line that only marks the start.
      const std::string_view before = rest.substr(0, matched.data() - rest.data());
      const size_t newline = before.rfind('\n');
      if (!first_line && newline != std::string_view::npos) {
        pass_over(before.substr(0, newline), "the formats match only what follows it", line);
      }
      add_groups(line_grouping.whole, match, line.add_record());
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

const RegisterParser<RegexpParser> regexp_registered{"regexp"};
const RegisterParser<PresetParser<Apache>> apache_registered{"apache"};
const RegisterParser<PresetParser<Nginx>> nginx_registered{"nginx"};
const RegisterParser<PresetParser<ApacheError>> apache_error_registered{"apache_error"};
const RegisterParser<Apache2Parser> apache2_registered{"apache2"};
const RegisterParser<MultilineParser> multiline_registered{"multiline"};

}  // namespace
}  // namespace lagline
