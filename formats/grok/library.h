#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/error.h"

namespace lagline {

/// Grok's named patterns, and the expansion of `%{NAME:field:type}` into a Ruby regular expression.
class GrokLibrary {
 public:
  /// How the built-in patterns name their fields.
  enum class Series { Legacy, Ecs };

  struct Expansion {
    std::string expression;
    std::vector<std::pair<std::string, std::string>> types;  // of the fields that name one
  };

  /// It starts with the built-in patterns.
  explicit GrokLibrary(Series series);

  /// Adds or replaces the pattern on each `NAME regexp` line. Returns the places of those that end in a blank, which is
  /// part of the pattern but seldom meant to be. Throws Error.
  std::vector<Location> define(std::string_view lines, const std::string& file);
  /// Throws Error, which has a place if the fault lies in a pattern that was defined.
  [[nodiscard]] Expansion expand(std::string_view pattern) const;

 private:
  struct Definition {
    std::string pattern;
    Location at;
  };
  using Names = std::vector<std::string_view>;

  /// `open` names the patterns that are being expanded around this one.
  void append_pattern(std::string_view pattern, Names& open, Expansion& out) const;
  void append_reference(std::string_view reference, Names& open, Expansion& out) const;

  std::map<std::string, Definition, std::less<>> definitions_;
};

}  // namespace lagline
