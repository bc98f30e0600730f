#pragma once

#include "formats/regex.h"

namespace lagline {

struct TranslatedPattern {
  std::string pattern;
  /// Ruby allows more characters in a group's name than PCRE2 does, so its groups become n0, n1, ... for these.
  std::vector<std::string> names;
};

/// Rewrites a pattern for PCRE2. What is malformed is left for PCRE2 to refuse.
TranslatedPattern translate_pattern(std::string_view pattern, Regex::Dialect dialect);

}  // namespace lagline
