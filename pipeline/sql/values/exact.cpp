#include "pipeline/sql/values/exact.h"

#include <fmt/format.h>

#include <cfloat>
#include <cmath>

#include "formats/text.h"

namespace lagline::sql {
namespace {

constexpr int kMostDigits = 36;
// The years 1 to 9999.
constexpr int64_t kEarliestTimestamp = -62'135'596'800'000;
constexpr int64_t kLatestTimestamp = 253'402'300'799'999;

[[noreturn]] void overflow() { fail_row(kArithmeticError, "a number is too large to work with"); }

std::pair<Int128, Int128> range_of(const Type& type) {
  switch (type.kind) {
    case Type::TinyInt: return {INT8_MIN, INT8_MAX};
    case Type::SmallInt: return {INT16_MIN, INT16_MAX};
    case Type::Integer: return {INT32_MIN, INT32_MAX};
    case Type::Decimal: {
      const Int128 most = std::min<Int128>(power_of_ten(type.precision) - 1, INT64_MAX);
      return {-most, most};
    }
    case Type::Date:
    case Type::Timestamp: return {kEarliestTimestamp, kLatestTimestamp};
    default: return {INT64_MIN, INT64_MAX};
  }
}

}  // namespace

Int128 power_of_ten(int exponent) {
  static constexpr auto kPowers = [] {
    std::array<Int128, 39> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  if (exponent >= static_cast<int>(kPowers.size())) overflow();
  return kPowers[exponent];
}

Int128 checked_multiply(Int128 a, Int128 b) {
  Int128 product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

Int128 divide_rounding(Int128 dividend, Int128 divisor) {
  const Int128 rest = dividend % divisor < 0 ? -(dividend % divisor) : dividend % divisor;
  const Int128 size = divisor < 0 ? -divisor : divisor;
  return dividend / divisor + (rest < size - rest ? 0 : (dividend < 0) == (divisor < 0) ? 1 : -1);
}

std::optional<Exact> Exact::parse(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const size_t e = std::min(text.find_first_of("eE"), text.size());
  const auto exponent = e < text.size() ? parse_integer(text.substr(e + 1)) : 0;
  if (!exponent || *exponent > 9999 || *exponent < -9999 || e > 9999) return std::nullopt;

  Exact number{0, -static_cast<int>(*exponent)};
  bool any_digit = false;
  bool in_fraction = false;
  for (const char c : text.substr(0, e)) {
    if (c == '.' && !std::exchange(in_fraction, true)) continue;
    if (!is_digit(c)) return std::nullopt;
    any_digit = true;
    const bool has_room = number.units < power_of_ten(kMostDigits - 1);
    if (has_room) number.units = number.units * 10 + (c - '0');
    number.scale += (in_fraction ? 1 : 0) - (has_room ? 0 : 1);
  }
  if (negative) number.units = -number.units;
  return any_digit ? std::optional(number) : std::nullopt;
}

Exact Exact::of(double number) {
  const std::optional<Exact> exact = parse(to_text(Value::real(number)));
  if (!exact) fail_row(kArithmeticError, "{} is not a finite number", number);
  return *exact;
}

Exact Exact::of(const Value& value, const Type& type) {
  if (type.kind == Type::Real) return *parse(fmt::format("{}", static_cast<float>(value.as_real())));
  return type.is_exact() ? Exact{value.as_integer(), type.scale} : of(value.as_real());
}

Int128 Exact::units_at(int new_scale) const {
  if (new_scale == scale || units == 0) return units;
  if (new_scale > scale) return checked_multiply(units, power_of_ten(new_scale - scale));
  return scale - new_scale > 38 ? 0 : divide_rounding(units, power_of_ten(scale - new_scale));
}

bool Exact::has_fraction() const { return scale > 0 && (scale > 38 ? units : units % power_of_ten(scale)) != 0; }

Value Exact::as(const Type& type) const { return fit(units_at(type.scale), type); }

double Exact::to_double() const {
  // Both are exact as doubles here, so their quotient is rounded once.
  if (scale >= 0 && scale <= 22 && units < (Int128{1} << 53) && units > -(Int128{1} << 53)) {
    return static_cast<double>(units) / static_cast<double>(power_of_ten(scale));
  }
  return parse_real(fmt::format("{}e{}", units, -scale)).value_or(scale > 0 ? 0 : HUGE_VAL);
}

std::string Exact::to_string() const {
  std::string digits = fmt::format("{:0{}}", units < 0 ? -units : units, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, 1, '.');
  return digits.insert(0, units < 0 ? 1 : 0, '-');
}

Value fit(Int128 units, const Type& type) {
  const auto [least, most] = range_of(type);
  if (units >= least && units <= most) return Value::integer(static_cast<int64_t>(units));
  if (type.is_datetime()) fail_row(kArithmeticError, "the time {} ms is not within the years 1 to 9999", units);
  fail_row(kArithmeticError, "{} does not fit {}", Exact{units, type.scale}.to_string(), type.to_string());
}

Value fit_approximate(double number, const Type& type) {
  if (!(std::fabs(number) <= (type.kind == Type::Real ? FLT_MAX : DBL_MAX))) {
    fail_row(kArithmeticError, "{} does not fit {}", number, type.to_string());
  }
  // Adding zero turns -0.0 into 0.0, so that equal numbers have equal bytes in a key.
  return Value::real((type.kind == Type::Real ? static_cast<float>(number) : number) + 0.0);
}

double to_double(const Value& value, const Type& type) {
  if (type.is_approximate()) return value.as_real();
  return type.scale == 0 ? static_cast<double>(value.as_integer()) : Exact::of(value, type).to_double();
}

}  // namespace lagline::sql
