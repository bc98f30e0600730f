#pragma once

// The rules for a field's value, which has whatever JSON type its record gave it. Text that spells a number or a
// boolean counts as one, since CSV and most parsers of lines give only text.

#include <optional>
#include <string>

#include "formats/bytes.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {

/// An Integer if it is a whole number that fits one, else a finite Real; nothing if it is no number.
std::optional<Value> number_in(const Value& value);
std::optional<bool> boolean_in(const Value& value);
inline double as_double(const Value& number) {
  return number.is_real() ? number.as_real() : static_cast<double>(number.as_integer());
}

/// An Integer if it is whole and a double still holds every digit, else a Real.
Value tidy_number(double number);
/// An Integer, or a Numeral if that is too small.
Value whole_number(Int128 number, Arena& arena);

// The values that these compare are not NULL.

/// Two texts are equal only if they are the same.
bool are_equal_values(const Value& a, const Value& b);
/// Less than, equal to or greater than 0; nothing if they have no order, as a number and a word have not.
std::optional<int> order_of_values(const Value& a, const Value& b);

/// Appends bytes that are the same for the values of one group: 200, 200.0 and "200", but not "0200".
void append_group_key(ByteWriter& out, const Value& value, Arena& arena);
/// Appends bytes that sort as the values do: NULL, booleans, numbers, text, arrays, objects. No key starts with
/// another. With `is_plain_text`, text sorts as text whatever it spells.
void append_sort_key(std::string& out, const Value& value, bool is_plain_text = false);

}  // namespace lagline::sql
