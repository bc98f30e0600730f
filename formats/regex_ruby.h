#pragma once

#include "formats/regex.h"

namespace lagline {

/// A Ruby pattern, translated for each of the two engines. Only the options i and m are left to the engines.
struct RubyTranslation {
  std::string for_oniguruma;
  /// None if the pattern has anything that PCRE2 lacks, or treats otherwise.
  std::optional<std::string> for_pcre2;
  /// If so, PCRE2 agrees with Ruby only on ASCII text.
  bool needs_unicode_tables = false;
  std::vector<Regex::NamedGroup> named_groups;
};

/// Throws Error for bad syntax. Deeper errors, such as a variable-length look-behind, are left for Oniguruma to find.
RubyTranslation translate_ruby_pattern(std::string_view pattern, const Regex::Options& options);

}  // namespace lagline
