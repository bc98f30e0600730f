#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lagline {

/// The start and the end of each group in turn, with npos for a group that took no part.
using GroupBounds = std::vector<size_t>;

/// What one search found. Reusing it for the next search saves allocations.
class RegexMatch {
 public:
  /// The text of a group (0 is the whole match), or nothing if the group took no part.
  [[nodiscard]] std::optional<std::string_view> group(size_t index) const {
    if (index >= bounds_.size() / 2 || bounds_[2 * index] == std::string_view::npos) return std::nullopt;
    return subject_.substr(bounds_[2 * index], bounds_[2 * index + 1] - bounds_[2 * index]);
  }

 private:
  friend class Regex;
  std::string_view subject_;
  GroupBounds bounds_;
};

/// A text to search. Making one reads all of the text, so keep it for a series of searches.
class RegexSubject {
 public:
  explicit RegexSubject(std::string_view text);

 private:
  friend class Regex;

  // These convert between positions in `text_` and in `repaired_`.
  [[nodiscard]] size_t to_repaired(size_t position) const;
  [[nodiscard]] size_t to_original(size_t position) const;

  std::string_view text_;
  bool is_ascii_;
  std::vector<size_t> stray_bytes_;  // where the text is not UTF-8
  std::string repaired_;             // if it has any such bytes, the text with U+FFFD for each
};

/// A compiled regular expression. Any thread may search with it; copies share the compiled form.
///
/// Subjects are UTF-8. In Ruby's dialect any other byte matches as U+FFFD does, and in Java's it makes the search go
/// byte by byte. Either way, groups hold the subject's own bytes.
class Regex {
 public:
  enum class Dialect { Ruby, Java };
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
  [[nodiscard]] Outcome search(const RegexSubject& subject, RegexMatch& match, size_t from) const;
  [[nodiscard]] bool matches(std::string_view subject) const;

  [[nodiscard]] size_t group_count() const;
  /// In the order of the pattern. A name may repeat.
  [[nodiscard]] const std::vector<NamedGroup>& named_groups() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace lagline
