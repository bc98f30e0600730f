// The methods of Integer, Float and Rational, and the arithmetic of EventTime.
#include <charconv>
#include <cmath>
#include <functional>
#include <random>

#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

constexpr TypeSet kResults = kNumeric | Type::Rational;
constexpr TypeSet kOperands = kResults | Type::EventTime;

struct Modulo {
  Wide operator()(Wide a, Wide b) const {
    if (b == 0) fail("divided by 0");
    return (a % b + b) % b;
  }
  double operator()(double a, double b) const {
    if (b == 0) fail("divided by 0");
    const double rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
};

struct Divide {
  Wide operator()(Wide a, Wide b) const { return (a - Modulo()(a, b)) / b; }
  double operator()(double a, double b) const { return a / b; }
};

struct Power {
  Wide operator()(Wide base, Wide exponent) const {
    if (exponent < 0) fail("an Integer to a negative power is not supported; use a Float");
    if (exponent == 0) return 1;
    const Wide root = (*this)(base, exponent / 2);
    return narrow(narrow(root * root) * (exponent % 2 == 0 ? 1 : base));
  }
  double operator()(double base, double exponent) const { return std::pow(base, exponent); }
};

template <class Operation>
Rational exactly(const Rational& a, const Rational& b) {
  const Wide left = Wide{a.numerator} * b.denominator;
  const Wide right = Wide{b.numerator} * a.denominator;
  const Wide common = Wide{a.denominator} * b.denominator;
  if constexpr (std::is_same_v<Operation, Divide>) return Rational::of(left, right);
  if constexpr (std::is_same_v<Operation, std::multiplies<>>)
    return Rational::of(Wide{a.numerator} * b.numerator, common);
  if constexpr (std::is_same_v<Operation, Power>) fail("a power with a Rational is not supported; use a Float");
  return Rational::of(Operation()(left, right), common);
}

template <class Operation>
Object arithmetic(const Call& c) {
  if (!c[0].is(kOperands)) fail("{} can't be coerced into {}", name_of(c[0].type()), name_of(c.self.type()));
  if (c.self.is(Type::Float) || c[0].is(Type::Float)) return real(Operation()(c.self.to_float(), c[0].to_float()));
  if (c.self.is(Type::Rational) || c[0].is(Type::Rational))
    return exactly<Operation>(c.self.to_rational(), c[0].to_rational());
  return integer(narrow(Operation()(Wide{c.self.to_int()}, Wide{c[0].to_int()})));
}

Rational exact_value(const Object& number) {
  if (number.is(Type::String)) return leading_rational(number.to_str(), true);
  if (!number.is(Type::Float)) return number.to_rational();
  constexpr int kMantissaBits = 53;
  int exponent = 0;
  const int64_t mantissa = truncate_to_integer(std::ldexp(std::frexp(number.to_float(), &exponent), kMantissaBits));
  const int halvings = kMantissaBits - exponent;
  if (halvings <= 0) return number.to_rational();
  return Rational::of(mantissa, Wide{1} << std::min(halvings, 126));
}

Object rational_of(const Call& c) {
  return exactly<Divide>(exact_value(c[0]), c.has(1) ? exact_value(c[1]) : Rational{1, 1});
}

Object divmod(const Call& c) {
  const Object quotient = arithmetic<Divide>(c);
  const Object whole =
      quotient.is(Type::Integer) ? quotient : integer(truncate_to_integer(std::floor(quotient.to_float())));
  return Value::array(c.arena.copy<Value>(std::array{whole.value(), arithmetic<Modulo>(c).stored(c.arena)}));
}

Object negate(const Call& c) {
  if (c.self.is(Type::Rational)) return exactly<std::minus<>>({0, 1}, c.self.as<Rational>());
  return c.self.is(Type::Float) ? real(-c.self.to_float()) : integer(narrow(-Wide{c.self.to_int()}));
}

Object absolute(const Call& c) { return std::signbit(c.self.to_float()) ? negate(c) : c.self; }

Object integer_to_s(const Call& c) {
  const int64_t base = c.has(0) ? c[0].to_int() : 10;
  if (base < 2 || base > 36) fail("invalid radix {}", base);
  std::array<char, 65> digits;
  char* end = std::to_chars(digits.begin(), digits.end(), c.self.to_int(), static_cast<int>(base)).ptr;
  return string(c.arena.copy({digits.begin(), end}));
}

Object is_between(const Call& c) {
  return boolean(c.self.to_float() >= c[0].to_float() && c.self.to_float() <= c[1].to_float());
}

Object random_number(const Call& c) {
  thread_local std::mt19937_64 engine{std::random_device()()};
  const auto from = [](int64_t low, int64_t high) { return integer(std::uniform_int_distribution(low, high)(engine)); };
  if (c.has(0) && c[0].is(Type::Range)) {
    const Range& range = c[0].as<Range>();
    const int64_t high = narrow(Wide{range.last} - (range.excludes_last ? 1 : 0));
    return range.first <= high ? from(range.first, high) : Object();
  }
  const int64_t limit = c.has(0) && c[0].truthy() ? c[0].to_int() : 0;
  if (limit == 0) return real(std::uniform_real_distribution<double>()(engine));
  return from(0, limit < 0 ? -(limit + 1) : limit - 1);
}

}  // namespace

void define_number_methods(MethodTables& tables) {
  tables.define(kOperands, {
                               {"+", 1, kResults, arithmetic<std::plus<>>},
                               {"-", 1, kResults, arithmetic<std::minus<>>},
                               {"*", 1, kResults, arithmetic<std::multiplies<>>},
                               {"/", 1, kResults, arithmetic<Divide>},
                               {"%", 1, kResults, arithmetic<Modulo>},
                               {"**", 1, kResults, arithmetic<Power>},
                               {"-@", 0, kResults, negate},
                               {"to_i", 0, Type::Integer, [](const Call& c) { return integer(c.self.to_int()); }},
                           });
  tables.define(kNumeric | Type::Rational,
                {
                    {"to_f", 0, Type::Float, [](const Call& c) { return real(c.self.to_float()); }},
                    {"to_r", 0, Type::Rational, [](const Call& c) -> Object { return exact_value(c.self); }},
                });
  tables.define(kNumeric,
                {
                    {"divmod", 1, Type::Array, divmod},
                    {"fdiv", 1, Type::Float, [](const Call& c) { return real(c.self.to_float() / c[0].to_float()); }},
                    {"positive?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_float() > 0); }},
                    {"negative?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_float() < 0); }},
                    {"abs", 0, kNumeric, absolute},
                    {"zero?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_float() == 0); }},
                    {"between?", 2, Type::Boolean, is_between},
                });
  tables.define(Type::Integer,
                {
                    {"to_s", {0, 1}, Type::String, integer_to_s},
                    {"even?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_int() % 2 == 0); }},
                    {"odd?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_int() % 2 != 0); }},
                });
  tables.define(
      Type::Kernel,
      {{"rand", {0, 1}, kNumeric | Type::Nil, random_number},
       {"Rational", {1, 3}, Type::Rational | Type::Nil, [](const Call& c) { return converted(c, 2, rational_of); }}});
}

}  // namespace lagline::ruby
