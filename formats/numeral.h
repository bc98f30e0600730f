#pragma once

// A JSON number is a Numeral wherever an Integer or a Real would not be written with the same digits again, as with
// 1.50, 1e3 and 1234567890123456.78.

#include <optional>

#include "formats/value.h"

namespace lagline {

/// Whether a number is written with neither a fraction nor an exponent.
inline bool is_whole_number(std::string_view digits) { return digits.find_first_of(".eE") == std::string_view::npos; }

/// The value of a valid JSON number, NaN or Infinity. It may view `digits`.
Value number_spelt(std::string_view digits);

/// The nearest Real for a Numeral with a fraction or an exponent. Any other value stays as it is.
Value approximated(const Value& value);

/// The double that gives these digits again when it is rounded to as many, if there is one.
std::optional<double> lossless_real(std::string_view digits);

}  // namespace lagline
