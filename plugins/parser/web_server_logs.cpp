// apache, apache2, apache_error and nginx: regular expressions that are built in.

#include <array>

#include "formats/text.h"
#include "plugins/parser/named_groups.h"

namespace lagline {
namespace {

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
    const RegexMatch* match = trim(line.text).empty() ? nullptr : match_line(expression, line);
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

const RegisterParser<PresetParser<Apache>> apache_registered{"apache"};
const RegisterParser<PresetParser<Nginx>> nginx_registered{"nginx"};
const RegisterParser<PresetParser<ApacheError>> apache_error_registered{"apache_error"};
const RegisterParser<Apache2Parser> apache2_registered{"apache2"};

}  // namespace
}  // namespace lagline
