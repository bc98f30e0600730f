#pragma once

#include "formats/value.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql {

bool can_cast(const Type& from, const Type& to);
/// False if every value of type `from` is already a valid value of type `to`.
bool cast_changes_value(const Type& from, const Type& to);
/// SQL's CAST, for a pair that can_cast() allows. Throws RowError.
Value cast_value(const Value& value, const Type& from, const Type& to, Arena& arena);

/// Reads the text of an interval such as '1 6' DAY TO HOUR.
std::optional<int64_t> parse_interval(std::string_view text, const Type& type);
/// Reads pairs of hex digits as bytes.
std::optional<std::string> parse_hex(std::string_view digits);

/// A value as an output row shows it. The result views nothing outside `arena`.
Value to_output(const Value& value, const Type& type, Arena& arena);

/// Less than, equal to or greater than 0, for two values of one type. NULL is the lowest.
int compare(const Value& a, const Value& b);

}  // namespace lagline::sql
