// What the parsers share that make a field of each named group of a regular expression.
#pragma once

#include "formats/regex.h"
#include "plugins/parser/parse_options.h"

namespace lagline {

inline std::string_view why_unmatched(Regex::Outcome outcome) {
  return outcome == Regex::Outcome::NoMatch ? "the expression does not match" : "the expression backtracks too much";
}

/// Null, with the line rejected, if there is no match. The result lasts until the thread's next search.
inline const RegexMatch* match_line(const Regex& expression, const Line& line) {
  thread_local RegexMatch match;
  const Regex::Outcome outcome = expression.search(line.text, match);
  if (outcome == Regex::Outcome::Match) return &match;
  line.reject(kUnmatchedLine, why_unmatched(outcome));
  return nullptr;
}

inline void add_groups(const Regex& expression, const RegexMatch& match, Record& record) {
  for (const Regex::NamedGroup& group : expression.named_groups()) {
    if (const auto text = match.group(group.index)) record.set(group.name, Value::text(*text));
  }
}

inline void read_groups(const Regex& expression, const ParseOptions& common, const Line& line) {
  const RegexMatch* match = match_line(expression, line);
  if (match == nullptr) return;
  add_groups(expression, *match, line.add_record());
  common.finish(line);
}

inline void require_named_group(const Regex& expression, const Setup& setup, std::string_view option) {
  if (!expression.named_groups().empty()) return;
  fail_at(setup.where(option), "{} has no named group, such as (?<message>.*)", option);
}

}  // namespace lagline
