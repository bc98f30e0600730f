#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace lagline {

/// One `key value` line of a config.
struct Parameter {
  /// "#{use_nil}" and "#{use_default}" stand for no text at all.
  enum class Kind { Text, Nil, Default };

  std::string key;
  std::string value;
  Location key_at;
  Location value_at;
  Kind kind = Kind::Text;
  bool is_unset = false;  // it has a #{...} and came out empty, as from a variable that is not set
};

/// `<name argument>` ... `</name>`, or a whole file.
struct Section {
  std::string name;
  std::string argument;
  Location at;
  std::vector<Parameter> parameters;  // each key once, with its last value
  std::vector<Section> sections;

  /// Null also if it is unset.
  [[nodiscard]] const Parameter* find(std::string_view key) const;
  [[nodiscard]] const Section* find_section(std::string_view section_name) const;
  void set(Parameter parameter);
};

}  // namespace lagline
