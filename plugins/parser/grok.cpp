// The parsers grok and multiline_grok.

#include <algorithm>
#include <filesystem>

#include "formats/grok/library.h"
#include "formats/text.h"
#include "pipeline/os/glob.h"
#include "pipeline/os/text_file.h"
#include "plugins/parser/named_groups.h"

namespace lagline {
namespace {

/// One pattern, and what is done with its fields.
struct GrokRule {
  Parameter pattern;
  std::optional<std::string> name;
  ParseOptions common;

  std::string source;  // of the expression
  Regex expression;

  static void describe(Schema<GrokRule>& s) {
    s.option("pattern", &GrokRule::pattern).required();
    s.option("name", &GrokRule::name);
    s.include(&GrokRule::common);
  }

  void configure(const Setup& setup) { common.configure(setup); }

  void compile(const GrokLibrary& library, const Regex::Options& options) {
    located_at(pattern.value_at, [&] {
      const GrokLibrary::Expansion expansion = library.expand(pattern.value);
      source = expansion.expression;
      expression = Regex(source, options);
      if (expression.named_groups().empty()) fail("the pattern makes no field; name one, as in %{{WORD:level}}");
      for (const auto& [key, type] : expansion.types) common.add_type(key, type);
    });
  }
};

class GrokRules {
 public:
  static void describe(Schema<GrokRules>& s) {
    using Self = GrokRules;
    s.from_fluentd();
    s.option("grok_pattern", &Self::pattern_)
        .help("A regular expression with `%{NAME:field}` or `%{NAME:field:type}`.");
    s.option("custom_pattern_path", &Self::custom_path_).help("A file of `NAME regexp` lines, or a folder of them.");
    s.option("grok_pattern_series", &Self::series_)
        .one_of({"legacy", "ecs-v1"})
        .defaults_to("legacy")
        .help("How the built-in patterns name their fields.");
    s.option("grok_name_key", &Self::name_key_).help("Field for the name or index of the <grok> that matched.");
    s.option("grok_failure_key", &Self::failure_key_).help("Field that is set if no pattern matches.");
    s.include(&Self::common_);
    s.section("grok", &Self::sections_)
        .help("Tried in order, in place of grok_pattern. Each has a `pattern`, a `name`, and any time or type option.");
  }

  void configure(const Setup& setup, const Regex::Options& options) {
    reporter_ = &setup.reporter();
    if (!pattern_ && sections_.empty()) fail("grok needs grok_pattern or a <grok> section");
    if (pattern_) {
      if (!sections_.empty()) setup.warn(sections_.front().at, "<grok> has no effect beside grok_pattern");
      common_.configure(setup);
      rules_.push_back({*pattern_, "grok_pattern", common_});
    } else {
      for (const Section& section : sections_) {
        const Section merged = with_inherited_options(section, setup.section());
        if (!lagline::configure(rules_.emplace_back(), setup.nested(merged), true)) return;
      }
    }
    const GrokLibrary library = located_at(setup.where("custom_pattern_path"), [&] { return load_library(setup); });
    for (GrokRule& rule : rules_) rule.compile(library, options);
  }

  /// A regular expression that matches wherever one of the patterns does.
  [[nodiscard]] std::string any_pattern() const {
    std::string any;
    for (const GrokRule& rule : rules_) any += fmt::format("{}(?:{})", any.empty() ? "" : "|", rule.source);
    return any;
  }

  void read(const Line& line) const {
    thread_local RegexMatch match;
    const RegexSubject subject(line.text);
    for (const GrokRule& rule : rules_) {
      if (rule.expression.search(subject, match, 0) != Regex::Outcome::Match) continue;
      add_groups(rule.expression, match, line);
      if (name_key_) {
        const Value name = rule.name ? Value::text(*rule.name) : Value::integer(&rule - rules_.data());
        line.batch.records.back().set(*name_key_, name);
      }
      return rule.common.finish(line);
    }
    add_unmatched(line.text, line);
  }

  void add_unmatched(std::string_view text, const Line& line) const {
    Record& record = line.add_record();
    record.append("message", Value::text(text));
    if (failure_key_) {
      record.set(*failure_key_, Value::text("No grok pattern matched"));
      return reporter_->count_event(kUnmatchedLine, 1);
    }
    reporter_->count_event(kUnmatchedLine, 1, [&] {
      return fmt::format("no grok pattern matches, so the line goes on as the field message: {}", printable(text));
    });
  }

 private:
  static Section with_inherited_options(Section section, const Section& parent) {
    for (const OptionSpec& option : lagline::describe<ParseOptions>().options) {
      const Parameter* inherited = parent.find(option.name);
      if (inherited != nullptr && section.find(option.name) == nullptr) section.set(*inherited);
    }
    return section;
  }

  [[nodiscard]] GrokLibrary load_library(const Setup& setup) const {
    GrokLibrary library(series_);
    if (!custom_path_) return library;
    std::error_code unreadable;
    const auto is_folder = [&](const std::string& path) { return std::filesystem::is_directory(path, unreadable); };
    const std::vector<std::string> paths =
        is_folder(*custom_path_) ? expand_glob(escape_glob(*custom_path_) + "/*") : std::vector{*custom_path_};
    for (const std::string& path : paths) {
      if (is_folder(path)) continue;
      for (const Location& at : library.define(read_text_file(path), path)) {
        setup.warn(at, "this pattern ends in a blank, which a line must then have too; write [ ] if that is meant");
      }
    }
    return library;
  }

  std::optional<Parameter> pattern_;
  std::optional<std::string> custom_path_;
  GrokLibrary::Series series_ = GrokLibrary::Series::Legacy;
  std::optional<std::string> name_key_;
  std::optional<std::string> failure_key_;
  ParseOptions common_;
  std::vector<Section> sections_;

  Reporter* reporter_ = nullptr;
  std::vector<GrokRule> rules_;
};

struct GrokParser {
  GrokRules rules;

  static void describe(Schema<GrokParser>& s) {
    s.summary("Reads a line with named patterns. A line that none matches becomes the field message. See parsers.md.");
    s.include(&GrokParser::rules);
    s.example({.config = "grok_pattern %{IP:client} took %{NUMBER:ms:float}",
               .in = "10.0.0.7 took 1.5",
               .out = R"({"client":"10.0.0.7","ms":1.5})"});
  }

  void configure(const Setup& setup) { rules.configure(setup, {}); }
  void read(const Line& line) const { rules.read(line); }
};

struct MultilineGrokParser {
  GrokRules rules;
  std::optional<Regex> first_line;
  LineGrouping line_grouping;

  static void describe(Schema<MultilineGrokParser>& s) {
    s.summary("Like grok, for records of several lines, which tail joins. In a pattern, `.` matches a newline too.");
    s.option("multiline_start_regexp", &MultilineGrokParser::first_line)
        .help("Matches a record's first line. Without it, a record ends as soon as a pattern matches.");
    s.include(&MultilineGrokParser::rules);
    s.example({.config = "grok_pattern user %{WORD:user}\\ntook %{INT:ms:integer}",
               .in = "user ann\ntook 12",
               .out = R"({"user":"ann","ms":12})"});
  }

  void configure(const Setup& setup) {
    const Regex::Options options{.dot_matches_newline = true};
    const size_t errors_before = setup.error_count();
    rules.configure(setup, options);
    if (setup.error_count() == errors_before) line_grouping = {first_line, Regex(rules.any_pattern(), options)};
  }

  void read(const Line& line) const {
    Line rest = line;
    // Lines gather until a pattern matches, so those before the match are no part of its record.
    thread_local RegexMatch match;
    if (!first_line && line_grouping.whole.search(line.text, match) == Regex::Outcome::Match) {
      const std::string_view before = line.text.substr(0, match.group(0).value_or(line.text).data() - line.text.data());
      if (const size_t newline = before.rfind('\n'); newline != std::string_view::npos) {
        if (!trim(before.substr(0, newline)).empty()) rules.add_unmatched(before.substr(0, newline), line);
        rest.text.remove_prefix(newline + 1);
      }
    }
    rules.read(rest);
  }
};

const RegisterParser<GrokParser> grok_registered{"grok"};
const RegisterParser<MultilineGrokParser> multiline_grok_registered{"multiline_grok"};

}  // namespace
}  // namespace lagline
