#pragma once

#include <string_view>
#include <vector>

#include "formats/regex.h"

namespace lagline {

/// The argument of `<match>` or `<filter>`: patterns with `*`, `**` and `{a,b}`, or `/regexp/`, separated by blanks.
class TagPattern {
 public:
  /// Throws Error.
  explicit TagPattern(std::string_view text);

  [[nodiscard]] bool matches(std::string_view tag) const;
  /// Sample tags that this pattern matches. A pattern that matches all of them very likely matches every such tag.
  [[nodiscard]] std::vector<std::string> examples() const;

 private:
  std::vector<std::string> globs_;  // ** in place of a regular expression
  std::vector<Regex> alternatives_;
};

}  // namespace lagline
