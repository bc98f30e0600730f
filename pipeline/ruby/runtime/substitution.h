#pragma once

#include <optional>
#include <string_view>

#include "formats/text.h"
#include "pipeline/ruby/runtime/object.h"

namespace lagline::ruby {

/// Steps through the matches of a Regexp, or the occurrences of a String. Its groups last until the
/// thread's next search.
class Search {
 public:
  /// Throws Error if `pattern` is of another type.
  Search(const Object& pattern, std::string_view subject);

  /// Moves to the next match, if there is one. Throws Error if the search takes too long.
  bool next();
  /// Makes next() search from this byte.
  void seek(size_t from) { from_ = from; }
  /// Moves to the last match that starts at this byte or before it, if there is one.
  bool last_from(size_t latest);

  [[nodiscard]] size_t start() const { return start_; }
  [[nodiscard]] size_t end() const { return end_; }
  /// Not counting group 0, which is the whole match.
  [[nodiscard]] size_t group_count() const { return regex_ != nullptr ? regex_->group_count() : 0; }
  /// Text, or null for a group that took no part.
  [[nodiscard]] Value group(size_t index) const;
  /// All groups from 0 on.
  [[nodiscard]] std::span<const Value> groups(Arena& arena) const;
  /// Throws Error if the pattern has no such name.
  [[nodiscard]] Value named_group(std::string_view name) const;

 private:
  const Regex* regex_ = nullptr;
  std::string_view needle_;
  std::string_view subject_;
  RegexSubject searched_;
  size_t from_ = 0;
  size_t start_ = 0;
  size_t end_ = 0;
};

/// Of the groups called `name`, the last that took part, as `group(index)` tells.
template <class Group>
Value find_named_group(const Regex* regex, std::string_view name, Group group) {
  std::optional<Value> found;
  for (size_t i = 0; regex != nullptr && i < regex->named_groups().size(); ++i) {
    const Regex::NamedGroup& named = regex->named_groups()[i];
    if (named.name == name && (!found || !group(named.index).is_null())) found = group(named.index);
  }
  if (!found) fail("undefined group name reference: {}", printable(name));
  return *found;
}

enum class Occurrences { First, All };

/// Ruby's sub and gsub. The replacement is a Hash, or a String that may hold \0 to \9, \k<name>, \&, \` and \'.
/// Throws Error.
Value substitute(std::string_view subject, const Object& pattern, const Object& replacement, Occurrences occurrences,
                 Arena& arena);

/// Throws Error if `replacement` names a group that `regex` lacks.
void check_replacement(const Regex& regex, std::string_view replacement);

}  // namespace lagline::ruby
