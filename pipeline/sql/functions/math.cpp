// Functions of numbers, and the rounding that makes windows of times.
#include <algorithm>
#include <cmath>

#include "pipeline/sql/functions/function.h"
#include "pipeline/sql/functions/months.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {
namespace {

Int128 round_down(Int128 value, Int128 step) { return value - (value % step + step) % step; }

/// `step` is in months if `by_months`, else in the value's own units.
Value to_multiple(int64_t value, int64_t step, bool by_months, bool up, const Type& type) {
  if (step <= 0) fail_row(kArgumentError, "a step must be above zero");
  if (!by_months) return fit(up ? -round_down(-Int128{value}, step) : floor_div(value, step) * Int128{step}, type);
  const int64_t month = floor_div(month_number(value), step) * step;
  const int64_t below = start_of_month(month);
  return Value::integer(up && below != value ? start_of_month(month + step) : below);
}

Expr rounded_to_step(const Expr& value, const Expr& step, const Type& type, bool up) {
  const bool by_months = value.type.is_datetime() && step.type.is_months();
  // The rows of one read share their ROWTIME, and a division is slow.
  struct Last {
    std::pair<int64_t, int64_t> arguments;
    Value result;
  };
  const auto compute = [type, by_months, up, last = std::make_shared<Last>()](const Value& x, const Value& by) {
    const std::pair arguments(x.as_integer(), by.as_integer());
    if (arguments != last->arguments || last->result.is_null()) {
      *last = {arguments, to_multiple(x.as_integer(), by.as_integer(), by_months, up, type)};
    }
    return last->result;
  };
  Timing timing = step.timing.trend == Timing::Constant ? value.timing : Timing{};
  timing.closes_late = timing.closes_late || up;
  return strict(type, compute, value, step).with_timing(timing);
}

Expr rounded_time(const Call& call, const Expr& step, bool up) {
  const Expr value = call[0].type.kind == Type::Interval ? call[0] : call.datetime(0);
  const bool fits = value.type.kind == Type::Interval ? value.type.is_months() == step.type.is_months()
                                                      : value.type.kind != Type::Time || step.type.is_millis();
  if (!fits) fail("{} cannot round {} by {}", call.name, value.type.to_string(), step.type.to_string());
  return rounded_to_step(value, step, value.type, up);
}

Expr step(const Call& call) {
  if (call[1].constant && call[1].constant->is_integer() && call[1].constant->as_integer() <= 0) {
    fail_at(call[1].at, "a step must be above zero");
  }
  if (call[0].type.is_number()) return rounded_to_step(call.integer(0), call.integer(1), call[0].type, false);
  if (call[1].type.kind != Type::Interval) call.refuse(1, "an interval, such as INTERVAL '10' SECOND,");
  return rounded_time(call, call[1], false);
}

/// Rounding may carry into one more digit.
Type with_room_to_carry(Type type) {
  if (type.kind == Type::Decimal) type.precision = std::min(type.precision + 1, kMaxDecimalDigits);
  return type;
}

Expr floor_or_ceil(const Call& call) {
  const bool up = call.name != "FLOOR";
  if (call.size() == 2) {
    const Unit unit = call.unit(1);
    return rounded_time(call, Expr::of_constant(Value::integer(length_of(unit)), Type::interval(unit, unit)), up);
  }
  if (call[0].type.is_datetime()) fail("{0} of a time needs a unit, as in {0}(t TO MINUTE)", call.name);
  const Expr value = call.number(0);
  if (value.type.is_wide()) {
    const Type type = with_room_to_carry(value.type).widened(0);
    const auto compute = [type, up](const Value& x, Arena& arena) {
      const Exact number = Exact::of(x, type);
      const bool moves_outward = number.has_fraction() && up == (number.units > 0);
      return Exact{number.cut_at(0) + (!moves_outward ? 0 : up ? 1 : -1)}.as(type, arena);
    };
    return strict(type, compute, value).with_timing(value.timing);
  }
  if (value.type.is_exact()) {
    const Expr one = Expr::of_constant(fit(power_of_ten(std::min(value.type.scale, 18)), Type::BigInt), Type::BigInt);
    return rounded_to_step(value, one, with_room_to_carry(value.type), up);
  }
  const auto compute = [up](const Value& x) {
    return Value::real((up ? std::ceil(x.as_real()) : std::floor(x.as_real())) + 0.0);
  };
  return strict(value.type, compute, value).with_timing(value.timing);
}

Expr round(const Call& call) {
  const Expr value = call.number(0);
  const Expr places = call.size() == 2 ? call.integer(1) : Expr::of_constant(Value::integer(0), Type::Integer);
  Type type = with_room_to_carry(value.type);
  if (places.constant && places.constant->is_integer()) {
    type.scale = static_cast<int>(std::clamp<int64_t>(places.constant->as_integer(), 0, type.scale));
    if (type.is_wide())
      type = type.widened(static_cast<int>(std::clamp<int64_t>(places.constant->as_integer(), 0, kMaxDecimalDigits)));
  }
  const auto compute = [from = value.type, type](const Value& x, const Value& count, Arena& arena) {
    Exact number = Exact::of(x, from);
    const auto scale = static_cast<int>(std::clamp<int64_t>(count.as_integer(), -400, 400));
    if (scale < number.scale) number = {number.units_at(scale), scale};
    return type.is_exact() ? number.as(type, arena) : fit_approximate(number.to_double(), type);
  };
  return strict(type, compute, value, places);
}

Expr absolute(const Call& call) {
  const Expr value = call[0].type.kind == Type::Interval ? call[0] : call.number(0);
  const auto compute = [type = value.type](const Value& x, Arena& arena) {
    if (type.is_wide()) return Exact::units_of(x).units < 0 ? (-Exact::of(x, type)).as(type, arena) : x;
    return x.is_real()          ? Value::real(std::fabs(x.as_real()))
           : x.as_integer() < 0 ? fit(-Int128{x.as_integer()}, type)
                                : x;
  };
  return strict(value.type, compute, value);
}

Expr modulo(const Call& call) {
  const Expr a = call.integer(0);
  const Expr b = call.integer(1);
  const auto compute = [](const Value& x, const Value& y) {
    if (y.as_integer() == 0) fail_row(kArithmeticError, "division by zero");
    return Value::integer(y.as_integer() == -1 ? 0 : x.as_integer() % y.as_integer());
  };
  return strict(*common_type(a.type, b.type), compute, a, b);
}

Expr of_one_real(const Call& call) {
  using Compute = double (*)(double);
  const Compute function = call.name == "EXP"     ? Compute{std::exp}
                           : call.name == "LN"    ? Compute{std::log}
                           : call.name == "LOG10" ? Compute{std::log10}
                                                  : Compute{std::sqrt};
  const auto compute = [function, name = call.name](const Value& x) {
    const double result = function(x.as_real());
    if (!std::isfinite(result)) fail_row(kArithmeticError, "{}({}) is not a finite number", name, x.as_real());
    return Value::real(result);
  };
  return strict(Type::Double, compute, call.real(0));
}

Expr power(const Call& call) {
  const auto compute = [](const Value& base, const Value& exponent) {
    const double result = std::pow(base.as_real(), exponent.as_real());
    if (!std::isfinite(result))
      fail_row(kArithmeticError, "POWER({}, {}) is not a finite number", base.as_real(), exponent.as_real());
    return Value::real(result + 0.0);
  };
  return strict(Type::Double, compute, call.real(0), call.real(1));
}

constexpr Function kMathFunctions[] = {
    {"STEP", 2, 2, step},          {"FLOOR", 1, 2, floor_or_ceil},
    {"CEIL", 1, 2, floor_or_ceil}, {"CEILING", 1, 2, floor_or_ceil},
    {"ROUND", 1, 2, round},        {"ABS", 1, 1, absolute},
    {"MOD", 2, 2, modulo},         {"EXP", 1, 1, of_one_real},
    {"LN", 1, 1, of_one_real},     {"LOG10", 1, 1, of_one_real},
    {"SQRT", 1, 1, of_one_real},   {"POWER", 2, 2, power},
};

}  // namespace

std::span<const Function> math_functions() { return kMathFunctions; }

}  // namespace lagline::sql
