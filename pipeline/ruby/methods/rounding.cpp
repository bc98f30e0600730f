// round, floor, ceil and truncate, of Integer, Float and Rational.
#include <algorithm>
#include <cmath>

#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

enum class Rounding { Floor, Ceil, Truncate, HalfUp, HalfDown, HalfEven };

/// Whether a number's size goes up to the next whole one. `past_half` compares its fraction, which is not 0, with 1/2.
bool rounds_away(Rounding how, bool negative, int past_half, bool whole_is_odd) {
  switch (how) {
    case Rounding::Floor: return negative;
    case Rounding::Ceil: return !negative;
    case Rounding::Truncate: return false;
    case Rounding::HalfUp: return past_half >= 0;
    case Rounding::HalfDown: return past_half > 0;
    case Rounding::HalfEven: break;
  }
  return past_half > 0 || (past_half == 0 && whole_is_odd);
}

Wide rounded_quotient(Wide numerator, Wide denominator, Rounding how) {
  const Wide size = numerator < 0 ? -numerator : numerator;
  const Wide rest = size % denominator;
  const int past_half = rest < denominator - rest ? -1 : rest > denominator - rest ? 1 : 0;
  const Wide whole = size / denominator;
  const Wide result = whole + (rest != 0 && rounds_away(how, numerator < 0, past_half, whole % 2 != 0) ? 1 : 0);
  return numerator < 0 ? -result : result;
}

Object round_exactly(const Rational& number, int64_t decimals, Rounding how) {
  constexpr int64_t kMaxDigits = 19;
  Wide unit = 1;
  for (int64_t count = std::min(std::abs(decimals), kMaxDigits); count > 0; --count) unit *= 10;
  if (decimals > 0) return Rational::of(rounded_quotient(number.numerator * unit, number.denominator, how), unit);
  return integer(narrow(rounded_quotient(number.numerator, number.denominator * unit, how) * unit));
}

/// Like Ruby, it goes by the decimal that the Float spells: 5.015 is a half, though its product with 100 falls short.
double round_float(double number, int64_t decimals, Rounding how) {
  constexpr int kSureDigits = 17;
  int exponent = 0;
  std::frexp(number, &exponent);
  if (!std::isfinite(number) || decimals >= kSureDigits - (exponent > 0 ? exponent / 4 : exponent / 3 - 1))
    return number;
  const double scale = std::pow(10.0, static_cast<double>(decimals));
  const double size = std::fabs(number);
  double whole = std::floor(size * scale);
  if ((whole + 1) / scale <= size) whole += 1;
  if (whole / scale > size) whole -= 1;
  const double half = (whole + 0.5) / scale;
  const int past_half = size < half ? -1 : size > half ? 1 : 0;
  if (whole / scale != size && rounds_away(how, number < 0, past_half, std::fmod(whole, 2) != 0)) whole += 1;
  return std::copysign(whole / scale, number);
}

Object round_to(const Call& c, Rounding how) {
  const int64_t decimals = c.has(0) ? std::clamp<int64_t>(c[0].to_int(), -300, 300) : 0;
  if (c.self.is(Type::Rational)) return round_exactly(c.self.as<Rational>(), decimals, how);
  if (decimals > 0) return c.self.is(Type::Float) ? real(round_float(c.self.to_float(), decimals, how)) : c.self;
  if (!c.self.is(Type::Float)) return round_exactly(c.self.to_rational(), decimals, how);
  // On the way to tens, Ruby's round drops the fraction.
  const bool drops_fraction = decimals < 0 && how != Rounding::Floor && how != Rounding::Ceil;
  const double whole = round_float(c.self.to_float(), 0, drops_fraction ? Rounding::Truncate : how);
  return round_exactly({truncate_to_integer(whole), 1}, decimals, how);
}

template <Rounding How>
Object round_toward(const Call& c) {
  return round_to(c, How);
}

Object round_to_nearest(const Call& c) {
  const Keywords keywords(c, 1, {"half"});
  const std::string_view half = keywords["half"].truthy() ? keywords["half"].to_str() : "up";
  if (half != "up" && half != "down" && half != "even") fail("invalid rounding mode: {}", printable(half));
  return round_to(keywords.rest, half == "up"     ? Rounding::HalfUp
                                 : half == "down" ? Rounding::HalfDown
                                                  : Rounding::HalfEven);
}

}  // namespace

void define_rounding_methods(MethodTables& tables) {
  (kNumeric | Type::Rational).for_each([&](Type type) {
    const TypeSet result = type | Type::Integer;
    tables.define(type, {
                            {"round", {0, 2}, result, round_to_nearest},
                            {"floor", {0, 1}, result, round_toward<Rounding::Floor>},
                            {"ceil", {0, 1}, result, round_toward<Rounding::Ceil>},
                            {"truncate", {0, 1}, result, round_toward<Rounding::Truncate>},
                        });
  });
}

}  // namespace lagline::ruby
