// The methods of Regexp and MatchData, and those of String that take a pattern.
#include <algorithm>

#include "pipeline/ruby/methods/methods.h"
#include "pipeline/ruby/runtime/substitution.h"

namespace lagline::ruby {
namespace {

NodePtr compile_regexp(std::string_view pattern) { return node::regexp(Regex(pattern, {})); }

/// Sets $~, if the code reads it. `found` is null where the search failed.
void note_match(const Call& c, const Object& pattern, const Search* found) {
  if (c.last_match == nullptr) return;
  const Regex* regex = pattern.is(Type::Regexp) ? pattern.as<const Regex*>() : nullptr;
  *c.last_match = found != nullptr ? MatchData{regex, found->groups(c.arena)} : Object();
}

/// The two sides of =~ or match, which may come in either order.
struct Operands {
  explicit Operands(const Call& c)
      : pattern(c.self.is(Type::Regexp) ? c.self : c[0]),
        subject(c.self.is(Type::Regexp) ? c[0] : c.self),
        position(c.has(1) ? c[1].to_int() : 0) {
    if (!pattern.is(Type::Regexp)) fail("wrong argument type {} (expected Regexp)", name_of(pattern.type()));
  }

  /// The first match. Nil never has one.
  [[nodiscard]] std::optional<Search> search() const {
    if (subject.is(Type::Nil)) return std::nullopt;
    Search found(pattern, subject.to_str());
    if (position != 0) found.seek(offset_of(subject.to_str(), position).value_or(SIZE_MAX));
    return found.next() ? std::optional(found) : std::nullopt;
  }

  [[nodiscard]] std::optional<Search> noted_search(const Call& c) const {
    std::optional<Search> found = search();
    note_match(c, pattern, found ? &*found : nullptr);
    return found;
  }

  const Object& pattern;
  const Object& subject;
  int64_t position;
};

Object match_position(const Call& c) {
  const Operands operands(c);
  const std::optional<Search> found = operands.noted_search(c);
  return found ? count(length_of(operands.subject.to_str().substr(0, found->start()))) : Object();
}

Object match(const Call& c) {
  const Operands operands(c);
  const std::optional<Search> found = operands.noted_search(c);
  return found ? MatchData{operands.pattern.as<const Regex*>(), found->groups(c.arena)} : Object();
}

Object match_and_yield(const Call& c) {
  const Object found = match(c);
  return found.truthy() ? c.block(found) : found;
}

Object matches(const Call& c) { return boolean(Operands(c).search().has_value()); }

Object group_of(const MatchData& match, const Object& which) {
  if (!which.is(Type::String)) return item_of(match.groups, which.to_int());
  return find_named_group(match.regex, which.to_str(), [&](size_t index) { return match.groups[index]; });
}

Object index_match(const Call& c) {
  const MatchData& match = c.self.as<MatchData>();
  if (!c.has(1) && !c[0].is(Type::Range)) return group_of(match, c[0]);
  const std::optional<Slice> slice = slice_of(match.groups.size(), c);
  return slice ? Value::array(match.groups.subspan(slice->start, slice->size)) : Value();
}

Object named_captures(const Call& c) {
  const MatchData& match = c.self.as<MatchData>();
  Record hash(c.arena, {});
  if (match.regex == nullptr) return hash.object();
  for (const Regex::NamedGroup& group : match.regex->named_groups()) {
    hash.set(group.name, group_of(match, string(group.name)).value());
  }
  return hash.object();
}

Object index_of(const Call& c) {
  Search search(c[0], c.text());
  if (c.has(1)) search.seek(offset_of(c.text(), c[1].to_int()).value_or(SIZE_MAX));
  return search.next() ? count(length_of(c.text().substr(0, search.start()))) : Object();
}

Object starts_with(const Call& c) {
  return boolean(std::ranges::any_of(c.arguments, [&](const Object& prefix) {
    if (!prefix.is(Type::Regexp)) return c.text().starts_with(prefix.to_str());
    Search search(prefix, c.text());
    return search.next() && search.start() == 0;
  }));
}

template <Occurrences Which>
Object replace(const Call& c) {
  return substitute(c.text(), c[0], c[1], Which, c.arena);
}

template <Occurrences Which>
Object replace_by_block(const Call& c) {
  return build_string(c.arena, [&](std::string& out) {
    size_t copied = 0;
    for (Search search(c[0], c.text()); search.next();) {
      out += c.text().substr(copied, search.start() - copied);
      copied = search.end();
      note_match(c, c[0], &search);
      c.block(search.group(0)).append_to_s(out);
      check_string_size(out.size());
      if (Which == Occurrences::First) break;
    }
    out += c.text().substr(copied);
  });
}

Object three_parts(const Call& c, size_t start, size_t end) {
  const std::string_view text = c.text();
  const std::array parts{Value::text(text.substr(0, start)), Value::text(text.substr(start, end - start)),
                         Value::text(text.substr(end))};
  return Value::array(c.arena.copy<Value>(parts));
}

Object partition(const Call& c) {
  Search search(c[0], c.text());
  return search.next() ? three_parts(c, search.start(), search.end())
                       : three_parts(c, c.text().size(), c.text().size());
}

Object rpartition(const Call& c) {
  Search search(c[0], c.text());
  return search.last_from(c.text().size()) ? three_parts(c, search.start(), search.end()) : three_parts(c, 0, 0);
}

Object last_index_of(const Call& c) {
  Search search(c[0], c.text());
  const int64_t position = c.has(1) ? c[1].to_int() : INT64_MAX;
  const std::optional<size_t> latest = offset_of(c.text(), position);
  const bool found = (latest || position > 0) && search.last_from(latest.value_or(c.text().size()));
  return found ? count(length_of(c.text().substr(0, search.start()))) : Object();
}

Value scanned(const Search& search, Arena& arena) {
  return search.group_count() == 0 ? search.group(0) : Value::array(search.groups(arena).subspan(1));
}

Object scan_by_block(const Call& c) {
  for (Search search(c[0], c.text()); search.next();) {
    note_match(c, c[0], &search);
    c.block(scanned(search, c.arena));
  }
  return c.self;
}

Object scan(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    for (Search search(c[0], c.text()); search.next();) out.push_back(scanned(search, c.arena));
  });
}

/// These two cut `text` at most `cuts` times, and return what is left after the last cut.
std::string_view split_at_blanks(std::string_view text, size_t cuts, std::vector<Value>& out) {
  for (;; --cuts) {
    text.remove_prefix(std::ranges::find_if_not(text, is_space) - text.begin());
    const size_t size = std::ranges::find_if(text, is_space) - text.begin();
    if (cuts == 0 || size == text.size()) return text;
    out.push_back(Value::text(text.substr(0, size)));
    text.remove_prefix(size);
  }
}

std::string_view split_at(const Object& pattern, std::string_view text, size_t cuts, std::vector<Value>& out) {
  size_t start = 0;
  for (Search search(pattern, text); cuts > 0 && search.next();) {
    if (search.end() == start) continue;  // an empty match cuts only after a character
    out.push_back(Value::text(text.substr(start, search.start() - start)));
    for (size_t group = 1; group <= search.group_count(); ++group) {
      if (!search.group(group).is_null()) out.push_back(search.group(group));
    }
    start = search.end();
    --cuts;
  }
  return text.substr(start);
}

Object split_string(const Call& c) {
  const bool at_blanks = !c.has(0) || c[0].is(Type::Nil) || equal(c[0], string(" "));
  const int64_t limit = c.has(1) ? c[1].to_int() : 0;
  const size_t cuts = limit > 0 ? limit - 1 : SIZE_MAX;
  return build_array(c.arena, [&](std::vector<Value>& out) {
    if (c.text().empty()) return;
    if (limit == 1) return out.push_back(c.self.value());
    out.push_back(Value::text(at_blanks ? split_at_blanks(c.text(), cuts, out) : split_at(c[0], c.text(), cuts, out)));
    while (limit == 0 && !out.empty() && out.back().as_text().empty()) out.pop_back();
  });
}

Object groups_from(const Call& c, size_t first) { return Value::array(c.self.as<MatchData>().groups.subspan(first)); }

}  // namespace

Object matched_part(const Call& call) {
  Search search(call[0], call.text());
  const bool found = search.next();
  note_match(call, call[0], found ? &search : nullptr);
  if (!found) return {};
  if (!call.has(1)) return search.group(0);
  return group_of({call[0].as<const Regex*>(), search.groups(call.arena)}, call[1]);
}

void define_pattern_methods(MethodTables& tables) {
  tables.define(kData, {{"=~", 1, Type::Nil, [](const Call&) { return Object(); }}});
  tables.define(Type::String, {
                                  {"=~", 1, Type::Integer | Type::Nil, match_position},
                                  {"match", {1, 2}, Type::MatchData | Type::Nil, match, compile_regexp},
                                  {"match?", {1, 2}, Type::Boolean, matches, compile_regexp},
                                  {"index", {1, 2}, Type::Integer | Type::Nil, index_of},
                                  {"start_with?", {0, Arity::kMany}, Type::Boolean, starts_with},
                                  {"sub", 2, Type::String, replace<Occurrences::First>},
                                  {"gsub", 2, Type::String, replace<Occurrences::All>},
                                  {"rindex", {1, 2}, Type::Integer | Type::Nil, last_index_of},
                                  {"partition", 1, Type::Array, partition},
                                  {"rpartition", 1, Type::Array, rpartition},
                                  {"scan", 1, Type::Array, scan},
                                  {"split", {0, 2}, Type::Array, split_string},
                              });
  tables.define_with_block(Type::String, {
                                             {"sub", 1, Type::String, replace_by_block<Occurrences::First>},
                                             {"gsub", 1, Type::String, replace_by_block<Occurrences::All>},
                                             {"scan", 1, Type::String, scan_by_block},
                                             {"match", {1, 2}, kStorable, match_and_yield, compile_regexp},
                                         });
  tables.define_with_block(Type::Regexp, {{"match", {1, 2}, kStorable, match_and_yield}});
  tables.define(Type::Regexp,
                {
                    {"=~", 1, Type::Integer | Type::Nil, match_position},
                    {"match", {1, 2}, Type::MatchData | Type::Nil, match},
                    {"match?", {1, 2}, Type::Boolean, matches},
                    {"===", 1, Type::Boolean,
                     [](const Call& c) { return boolean(c[0].is(Type::String) && Operands(c).noted_search(c)); }},
                });
  tables.define(Type::MatchData, {
                                     {"[]", {1, 2}, Type::String | Type::Array | Type::Nil, index_match},
                                     {"to_a", 0, Type::Array, [](const Call& c) { return groups_from(c, 0); }},
                                     {"captures", 0, Type::Array, [](const Call& c) { return groups_from(c, 1); }},
                                     {"named_captures", 0, Type::Hash, named_captures},
                                 });
}

}  // namespace lagline::ruby
