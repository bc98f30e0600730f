#pragma once

#include <string>
#include <string_view>

#include "plugins/shared/time_reader.h"

namespace lagline {

/// One entry of a parser's `types`: what a field's value is turned into. As in fluentd, that never fails.
class FieldType {
 public:
  /// Reads string, integer, float, bool, array[:delimiter] or time[:zone][:format]. Throws Error.
  FieldType(std::string_view text, TimeZone default_zone);

  /// Whether convert() would make a wrong number of `value`, as 1 of "1,234" or 0 of "n/a". A unit after the
  /// number is allowed.
  [[nodiscard]] bool misreads(const Value& value) const;
  /// The result views `value`'s bytes or `arena`.
  [[nodiscard]] Value convert(const Value& value, Arena& arena, Instant now) const;

 private:
  enum class Kind { String, Integer, Float, Bool, Array, Time };

  Kind kind_;
  std::string delimiter_ = ",";
  TimeReader time_;
};

}  // namespace lagline
