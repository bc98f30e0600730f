#include "pipeline/plugin/filter.h"

namespace lagline {
namespace {

struct Test {
  FieldPath key;
  Regex pattern;

  static void describe(Schema<Test>& s) {
    s.option("key", &Test::key).required().help("The field to test, as text. A missing one is empty.");
    s.option("pattern", &Test::pattern).required().help("What to look for in it.");
  }

  /// Throws Error.
  [[nodiscard]] bool matches(const Record& record) const {
    thread_local RegexMatch match;
    thread_local std::string spelt;
    const Value* value = key.find(record);
    spelt.clear();
    if (value != nullptr && !value->is_text()) append_text(spelt, *value);
    const Regex::Outcome outcome =
        pattern.search(value != nullptr && value->is_text() ? value->as_text() : spelt, match);
    if (outcome == Regex::Outcome::TooCostly) fail("the pattern for {} backtracks too much on this text", key.text());
    return outcome == Regex::Outcome::Match;
  }
};

using Tests = std::vector<Test>;

/// An <and> or an <or>.
struct Group {
  Tests regexps;
  Tests excludes;

  static void describe(Schema<Group>& s) {
    s.section("regexp", &Group::regexps).help("A test for keeping the record.");
    s.section("exclude", &Group::excludes).help("A test for dropping the record.");
  }

  void configure(const Setup& setup) const {
    if (!regexps.empty() && !excludes.empty()) fail("<{}> takes <regexp> or <exclude>, not both", setup.section().name);
  }
};

class Grep {
 public:
  static void describe(Schema<Grep>& s) {
    s.summary("Keeps or drops records by regular expressions.");
    s.from_fluentd();
    s.section("regexp", &Grep::needs_all_).help("A record is kept only if all of these match.");
    s.section("exclude", &Grep::drops_on_any_).help("A record is dropped if any of these matches.");
    s.section("and", &Grep::ands_).help("All must match, to keep or to drop. Several <and> count as one.");
    s.section("or", &Grep::ors_).help("One must match, to keep or to drop. Several <or> count as one.");
    for (const std::string& name : old_names()) {
      s.option(name, &Grep::last_old_option_).help("The old form of that section: `KEY PATTERN`.");
    }
    s.example({.config = "<regexp>\n  key level\n  pattern /^(warn|error)$/\n</regexp>",
               .in = R"({"level":"warn"})",
               .out = R"({"level":"warn"})"});
  }

  void configure(const Setup& setup) {
    for (const Parameter& line : setup.section().parameters) {
      if (std::ranges::count(old_names(), line.key) == 0 || line.kind != Parameter::Kind::Text) continue;
      (line.key.starts_with("regexp") ? needs_all_ : drops_on_any_).push_back(read_old_test(line));
    }
    for (const Group& group : ands_) pool(group, needs_all_, drops_on_all_);
    for (const Group& group : ors_) pool(group, needs_any_, drops_on_any_);
  }

  FilterResult filter(Record& record) const {
    const auto matches = [&](const Test& test) { return test.matches(record); };
    try {
      const bool is_kept = std::ranges::all_of(needs_all_, matches) &&
                           (needs_any_.empty() || std::ranges::any_of(needs_any_, matches)) &&
                           (drops_on_all_.empty() || !std::ranges::all_of(drops_on_all_, matches)) &&
                           std::ranges::none_of(drops_on_any_, matches);
      return is_kept ? FilterResult::keep() : FilterResult::drop();
    } catch (const Error& error) {
      return FilterResult::reject(error.what());
    }
  }

 private:
  static const std::vector<std::string>& old_names() {
    static const std::vector<std::string> names = [] {
      std::vector<std::string> all;
      for (const std::string_view kind : {"regexp", "exclude"}) {
        for (int number = 1; number <= 20; ++number) all.push_back(fmt::format("{}{}", kind, number));
      }
      return all;
    }();
    return names;
  }

  static Test read_old_test(const Parameter& line) {
    const std::string_view text = line.value;
    const size_t blank = text.find(' ');
    if (blank == std::string_view::npos) fail_at(line.value_at, "{} needs a key, a blank and a pattern", line.key);
    return located_at(line.value_at, [&] {
      return Test{FieldPath(text.substr(0, blank)), Regex(text.substr(blank + 1), {})};
    });
  }

  static void pool(const Group& group, Tests& regexps, Tests& excludes) {
    regexps.insert(regexps.end(), group.regexps.begin(), group.regexps.end());
    excludes.insert(excludes.end(), group.excludes.begin(), group.excludes.end());
  }

  std::vector<Group> ands_;
  std::vector<Group> ors_;
  std::optional<std::string> last_old_option_;  // configure() reads them all from the section

  Tests needs_all_;
  Tests needs_any_;
  Tests drops_on_all_;
  Tests drops_on_any_;
};

const RegisterFilter<Grep> registered{"grep"};

}  // namespace
}  // namespace lagline
