#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/value.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql {

__extension__ using Int128 = __int128;

/// An intermediate decimal number: `units` / 10^`scale`. What does not fit throws RowError.
struct Exact {
  Int128 units = 0;
  int scale = 0;

  /// Reads 12, -1.50 or 1e3. Digits beyond the 36th are dropped.
  static std::optional<Exact> parse(std::string_view text);
  /// The number that a double prints as, so that 2.675 rounds as it reads.
  static Exact of(double number);
  /// `value` has the numeric `type`.
  static Exact of(const Value& value, const Type& type);
  /// The value of an exact type, as though its scale were 0.
  static Exact units_of(const Value& value);

  /// The units at another scale. A tie rounds away from zero.
  [[nodiscard]] Int128 units_at(int new_scale) const;
  /// The same, with further digits cut off.
  [[nodiscard]] Int128 cut_at(int new_scale) const;
  [[nodiscard]] bool has_fraction() const;
  /// As a value of an exact type. A wide one needs `arena`.
  [[nodiscard]] Value as(const Type& type) const;
  [[nodiscard]] Value as(const Type& type, Arena& arena) const;
  [[nodiscard]] double to_double() const;
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] std::string to_string(int decimals) const;
};

// These keep 36 significant digits.
inline Exact operator-(const Exact& a) { return {-a.units, a.scale}; }
Exact operator+(const Exact& a, const Exact& b);
Exact operator*(const Exact& a, const Exact& b);
/// Cuts off further digits, so that rounding the result is the same as rounding the true quotient.
Exact operator/(const Exact& a, const Exact& b);

Int128 power_of_ten(int exponent);
Int128 checked_multiply(Int128 a, Int128 b);
/// The nearest whole quotient; a tie rounds away from zero. `divisor` is not 0.
Int128 divide_rounding(Int128 dividend, Int128 divisor);

/// `units` as a value of an exact, interval or datetime type, whose range it must be in.
Value fit(Int128 units, const Type& type);
/// `number` as a REAL or a DOUBLE, whose range it must be in.
Value fit_approximate(double number, const Type& type);
/// `value` has the numeric `type`.
double to_double(const Value& value, const Type& type);

}  // namespace lagline::sql
