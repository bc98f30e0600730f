#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/config/section.h"
#include "formats/field_path.h"
#include "formats/regex.h"
#include "formats/time/ruby_format.h"
#include "formats/units.h"

namespace lagline {

/// fluentd's hash: `{"a":"1"}` or `a:1,b:2`.
using StringPairs = std::vector<std::pair<std::string, std::string>>;

/// How config text becomes a T. Specialise it to give options a type of your own; parse() throws Error.
template <class T>
struct OptionType;

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in brackets
#define LAGLINE_OPTION_TYPE(Type, type_name)             \
  template <>                                            \
  struct OptionType<Type> {                              \
    static constexpr std::string_view kName = type_name; \
    static Type parse(const Parameter& parameter);       \
  }
// NOLINTEND(bugprone-macro-parentheses)

LAGLINE_OPTION_TYPE(std::string, "string");
LAGLINE_OPTION_TYPE(Parameter, "string");  // for a plugin that needs the text's place too
LAGLINE_OPTION_TYPE(bool, "bool");
LAGLINE_OPTION_TYPE(int64_t, "integer");
LAGLINE_OPTION_TYPE(double, "float");
LAGLINE_OPTION_TYPE(ByteSize, "size");
LAGLINE_OPTION_TYPE(Duration, "time");
LAGLINE_OPTION_TYPE(std::vector<std::string>, "array");
LAGLINE_OPTION_TYPE(StringPairs, "hash");
LAGLINE_OPTION_TYPE(FieldPath, "field");
LAGLINE_OPTION_TYPE(std::vector<FieldPath>, "fields");
LAGLINE_OPTION_TYPE(Regex, "regexp");
LAGLINE_OPTION_TYPE(TimeZone, "zone");
LAGLINE_OPTION_TYPE(Strftime, "strftime");
LAGLINE_OPTION_TYPE(Strptime, "strptime");

template <class T>
struct OptionType<std::optional<T>> {
  static constexpr std::string_view kName = OptionType<T>::kName;
  static std::optional<T> parse(const Parameter& parameter) { return OptionType<T>::parse(parameter); }
};

}  // namespace lagline
