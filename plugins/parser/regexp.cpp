#include "plugins/parser/named_groups.h"

namespace lagline {
namespace {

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

const RegisterParser<RegexpParser> registered{"regexp"};

}  // namespace
}  // namespace lagline
