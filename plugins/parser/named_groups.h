// Shared code for the parsers that make a field from each named group of a regular expression.
#pragma once

#include "formats/json_quick.h"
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

inline void add_groups(const Regex& expression, const RegexMatch& match, const Line& line) {
  const std::vector<Regex::NamedGroup>& groups = expression.named_groups();
  Arena& arena = line.batch.arena();
  const size_t capacity = groups.size() + Record::kSpareFields;
  const std::span<Field> room(arena.allocate<Field>(capacity), capacity);
  size_t size = 0;
  for (const Regex::NamedGroup& group : groups) {
    if (const auto text = match.group(group.index))
      std::construct_at(&room[size++], Field{group.name, Value::text(*text)});
  }
  const size_t without_repeats = object_of(room.first(size)).fields().size();
  Record& record = line.batch.records.emplace_back(arena, line.time, room, without_repeats);
  record.time_is_estimated = true;
}

inline void read_groups(const Regex& expression, const ParseOptions& common, const Line& line) {
  const RegexMatch* match = match_line(expression, line);
  if (match == nullptr) return;
  add_groups(expression, *match, line);
  common.finish(line);
}

inline void require_named_group(const Regex& expression, const Setup& setup, std::string_view option) {
  if (!expression.named_groups().empty()) return;
  fail_at(setup.where(option), "{} has no named group, such as (?<message>.*)", option);
}

}  // namespace lagline
