// The methods of Integer and Float, and the arithmetic of EventTime.
#include <charconv>
#include <cmath>
#include <functional>
#include <random>

#include "formats/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

constexpr TypeSet kOperands = kNumeric | Type::EventTime;

int64_t narrow(Wide number) {
  if (number < INT64_MIN || number > INT64_MAX) fail("the result does not fit a 64-bit Integer");
  return static_cast<int64_t>(number);
}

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
    if (exponent < 0) fail("an Integer to a negative power is a Rational, which is not supported; use a Float");
    if (exponent == 0) return 1;
    const Wide root = (*this)(base, exponent / 2);
    return narrow(narrow(root * root) * (exponent % 2 == 0 ? 1 : base));
  }
  double operator()(double base, double exponent) const { return std::pow(base, exponent); }
};

template <class Operation>
Object arithmetic(const Call& c) {
  if (!c[0].is(kOperands)) fail("{} can't be coerced into {}", name_of(c[0].type()), name_of(c.self.type()));
  if (c.self.is(Type::Float) || c[0].is(Type::Float)) return real(Operation()(c.self.to_float(), c[0].to_float()));
  return integer(narrow(Operation()(Wide{c.self.to_int()}, Wide{c[0].to_int()})));
}

Object negate(const Call& c) {
  return c.self.is(Type::Float) ? real(-c.self.to_float()) : integer(narrow(-Wide{c.self.to_int()}));
}

Object absolute(const Call& c) { return std::signbit(c.self.to_float()) ? negate(c) : c.self; }

int64_t round_to_tens(int64_t number, int64_t zeros) {
  if (zeros > 18) return 0;
  const Wide unit = Power()(Wide{10}, Wide{zeros});
  return narrow((number + (number < 0 ? -unit : unit) / 2) / unit * unit);
}

double round_to_decimals(double number, int64_t decimals) {
  const double scale = std::pow(10.0, static_cast<double>(decimals));
  const double size = std::fabs(number);
  if (!(size * scale < 0x1p52)) return number;  // it has no digits that far out
  // The product may have fallen just short of a half that the number itself spells, as that of 5.015 does.
  double rounded = std::round(size * scale);
  if ((rounded + 0.5) / scale <= size) rounded += 1;
  return std::copysign(rounded / scale, number);
}

Object round_number(const Call& c) {
  const int64_t decimals = c.has(0) ? std::max<int64_t>(c[0].to_int(), -100) : 0;
  if (decimals < 0) return integer(round_to_tens(c.self.to_int(), -decimals));
  if (c.self.is(Type::Integer)) return c.self;
  if (decimals == 0) return integer(truncate_to_integer(std::round(c.self.to_float())));
  return real(round_to_decimals(c.self.to_float(), decimals));
}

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
                               {"+", 1, kNumeric, arithmetic<std::plus<>>},
                               {"-", 1, kNumeric, arithmetic<std::minus<>>},
                               {"*", 1, kNumeric, arithmetic<std::multiplies<>>},
                               {"/", 1, kNumeric, arithmetic<Divide>},
                               {"%", 1, kNumeric, arithmetic<Modulo>},
                               {"**", 1, kNumeric, arithmetic<Power>},
                               {"-@", 0, kNumeric, negate},
                               {"to_i", 0, Type::Integer, [](const Call& c) { return integer(c.self.to_int()); }},
                           });
  tables.define(kNumeric,
                {
                    {"to_f", 0, Type::Float, [](const Call& c) { return real(c.self.to_float()); }},
                    {"abs", 0, kNumeric, absolute},
                    {"round", {0, 1}, kNumeric, round_number},
                    {"zero?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_float() == 0); }},
                    {"between?", 2, Type::Boolean, is_between},
                });
  tables.define(Type::Integer,
                {
                    {"to_s", {0, 1}, Type::String, integer_to_s},
                    {"floor ceil", 0, Type::Integer, [](const Call& c) { return c.self; }},
                    {"even?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_int() % 2 == 0); }},
                    {"odd?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.to_int() % 2 != 0); }},
                });
  tables.define(Type::Float,
                {
                    {"floor", 0, Type::Integer,
                     [](const Call& c) { return integer(truncate_to_integer(std::floor(c.self.to_float()))); }},
                    {"ceil", 0, Type::Integer,
                     [](const Call& c) { return integer(truncate_to_integer(std::ceil(c.self.to_float()))); }},
                });
  tables.define(Type::Kernel, {{"rand", {0, 1}, kNumeric | Type::Nil, random_number}});
}

}  // namespace lagline::ruby
