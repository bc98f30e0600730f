#include "pipeline/sql/values/exact.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "formats/text.h"

namespace lagline::sql {
namespace {

constexpr int kMaxDigits = 36;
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

int count_digits(Int128 units) {
  int count = 0;
  while (count < 38 && (units < 0 ? -units : units) >= power_of_ten(count)) ++count;
  return count;
}

Exact shortened(const Exact& number) {
  const int scale = number.scale - std::max(count_digits(number.units) - kMaxDigits, 0);
  return {number.units_at(scale), scale};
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
    const bool has_room = number.units < power_of_ten(kMaxDigits - 1);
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
  if (!type.is_exact()) return of(value.as_real());
  const Exact count = units_of(value);
  return {count.units, count.scale + type.scale};
}

Exact Exact::units_of(const Value& value) {
  return value.kind() == Value::Kind::Numeral ? *parse(value.as_text()) : Exact{value.as_integer(), 0};
}

Int128 Exact::units_at(int new_scale) const {
  if (new_scale == scale || units == 0) return units;
  if (new_scale > scale) return checked_multiply(units, power_of_ten(new_scale - scale));
  return scale - new_scale > 38 ? 0 : divide_rounding(units, power_of_ten(scale - new_scale));
}

Int128 Exact::cut_at(int new_scale) const {
  if (new_scale >= scale) return units_at(new_scale);
  return scale - new_scale > 38 ? 0 : units / power_of_ten(scale - new_scale);
}

bool Exact::has_fraction() const { return scale > 0 && (scale > 38 ? units : units % power_of_ten(scale)) != 0; }

Value Exact::as(const Type& type) const { return fit(units_at(type.scale), type); }

Value Exact::as(const Type& type, Arena& arena) const {
  if (!type.is_wide()) return as(type);
  // Each number has one spelling, so that equal numbers have equal bytes in a key.
  const int finest = std::min(scale, 2 * kMaxDigits);
  Exact count = shortened({units_at(finest), finest - type.scale});
  if (count.units == 0) return Value::integer(0);
  while (count.units % 10 == 0) count = {count.units / 10, count.scale - 1};
  const int whole_digits = count_digits(count.units) - count.scale;
  if (whole_digits - type.scale > kMaxDigits) overflow();
  if (count.scale <= 0 && whole_digits <= kMaxDecimalDigits) {
    const Int128 whole = count.units_at(0);
    if (whole >= INT64_MIN && whole <= INT64_MAX) return Value::integer(static_cast<int64_t>(whole));
  }
  return Value::numeral(arena.copy(fmt::format("{}e{}", count.units, -count.scale)));
}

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

std::string Exact::to_string(int decimals) const {
  const int kept = std::clamp(scale, 0, decimals);
  std::string text = Exact{units_at(kept), kept}.to_string();
  if (kept == 0 && decimals > 0) text += '.';
  return text.append(decimals - kept, '0');
}

Exact operator+(const Exact& a, const Exact& b) {
  if (a.units == 0 || b.units == 0) return a.units == 0 ? b : a;
  const auto finest = [](const Exact& each) { return each.scale + kMaxDigits + 1 - count_digits(each.units); };
  const int scale = std::min({std::max(a.scale, b.scale), finest(a), finest(b)});
  return shortened({a.units_at(scale) + b.units_at(scale), scale});
}

Exact operator*(const Exact& a, const Exact& b) {
  const int scale = a.scale + b.scale;
  if (Int128 product = 0; !__builtin_mul_overflow(a.units, b.units, &product)) return shortened({product, scale});
  constexpr int kHalf = kMaxDigits / 2;
  const Int128 base = power_of_ten(kHalf);
  const auto [a_high, a_low] = std::pair(a.units / base, a.units % base);
  const auto [b_high, b_low] = std::pair(b.units / base, b.units % base);
  return Exact{a_low * b_low, scale} + Exact{a_high * b_low + a_low * b_high, scale - kHalf} +
         Exact{a_high * b_high, scale - 2 * kHalf};
}

Exact operator/(const Exact& a, const Exact& b) {
  if (b.units == 0) fail_row(kArithmeticError, "division by zero");
  Exact quotient{a.units / b.units, a.scale - b.scale};
  const int most_in_one_step = std::max(38 - count_digits(b.units), 1);
  for (Int128 rest = a.units % b.units; rest != 0; rest %= b.units) {
    const int step = std::min(most_in_one_step, kMaxDigits - count_digits(quotient.units));
    if (step <= 0) break;
    rest = checked_multiply(rest, power_of_ten(step));
    quotient = {quotient.units * power_of_ten(step) + rest / b.units, quotient.scale + step};
  }
  return quotient;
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
  return type.scale == 0 && !type.is_wide() ? static_cast<double>(value.as_integer())
                                            : Exact::of(value, type).to_double();
}

}  // namespace lagline::sql
