#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lagline {

/// What one search found. Reusing it for the next search saves allocations.
class RegexMatch {
 public:
  RegexMatch();
  ~RegexMatch();

  /// The text of a group (0 is the whole match), or nothing if the group took no part.
  [[nodiscard]] std::optional<std::string_view> group(size_t index) const;

 private:
  friend class Regex;
  struct State;
  std::unique_ptr<State> state_;
};

/// A text that is searched several times, from further and further on. It is checked for being UTF-8 only once, since
/// that reads all the rest of it.
class RegexSubject {
 public:
  explicit RegexSubject(std::string_view text) : text_(text) {}

 private:
  friend class Regex;
  std::string_view text_;
  std::optional<bool> is_utf8_;
};

/// A compiled regular expression. Any thread may search with it; copies share the compiled form.
///
/// Subjects are UTF-8, but one that holds other bytes is searched byte by byte rather than refused.
class Regex {
 public:
  enum class Dialect {
    Ruby,  // ^ and $ match at line breaks; m lets . match them; names may hold - . @; \h is a hex digit
    Java,
  };
  struct Options {
    Dialect dialect = Dialect::Ruby;
    bool ignore_case = false;
    bool dot_matches_newline = false;
    bool extended = false;
    bool whole_subject = false;
  };
  struct NamedGroup {
    std::string name;
    size_t index;
  };
  enum class Outcome { Match, NoMatch, TooCostly };

  Regex() = default;
  /// Throws Error if the pattern is not valid.
  Regex(std::string_view pattern, Options options);
  /// Reads `/pattern/flags` or a bare pattern, as in a fluentd config.
  static Regex from_config(std::string_view text);

  /// Searches from byte `from`. Runaway backtracking ends in TooCostly.
  [[nodiscard]] Outcome search(std::string_view subject, RegexMatch& match, size_t from = 0) const;
  [[nodiscard]] Outcome search(RegexSubject& subject, RegexMatch& match, size_t from) const;
  [[nodiscard]] bool matches(std::string_view subject) const;

  [[nodiscard]] size_t group_count() const;
  /// In the order of the pattern. A name may repeat.
  [[nodiscard]] const std::vector<NamedGroup>& named_groups() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace lagline
