#include "pipeline/plugin/parser.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct RegexpParser final : Parser {
  Regex expression;
  ParseOptions common;

  static void describe(Schema<RegexpParser>& s) {
    s.summary("Makes a text field of each named group of a regular expression that takes part in the match.");
    s.from_fluentd();
    s.option("expression", &RegexpParser::expression).required().help("Has at least one group like `(?<name>...)`.");
    s.include(&RegexpParser::common);
    s.example({.config = "expression /^(?<level>\\w+) (?<took>\\d+)ms$/\ntypes took:integer",
               .in = "INFO 12ms",
               .out = R"({"level":"INFO","took":12})"});
  }

  void configure(const Setup& setup) {
    if (expression.named_groups().empty()) {
      fail_at(setup.where("expression"), "expression has no named group, such as (?<message>.*)");
    }
    common.configure(setup);
  }

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const override {
    thread_local RegexMatch match;
    const Instant now = common.now();
    std::string cause;
    for (size_t index = 0; index < lines.size(); ++index) {
      if (const Regex::Outcome outcome = expression.search(lines[index], match); outcome != Regex::Outcome::Match) {
        on_bad_line({index, kUnmatchedLine,
                     outcome == Regex::Outcome::NoMatch ? "the expression does not match"
                                                        : "the expression backtracks too much"});
        continue;
      }
      Record& record = batch.add(now);
      for (const Regex::NamedGroup& group : expression.named_groups()) {
        if (const auto text = match.group(group.index)) record.set(group.name, Value::text(*text));
      }
      if (common.finish(record, cause)) continue;
      batch.records.pop_back();
      on_bad_line({index, kBadTime, cause});
    }
  }
};

const Register<RegexpParser> registered{"regexp"};

}  // namespace
}  // namespace lagline
