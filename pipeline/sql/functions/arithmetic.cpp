// + - * / on numbers, times and intervals.
#include <algorithm>

#include "pipeline/sql/functions/function.h"
#include "pipeline/sql/functions/months.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {
namespace {

constexpr int kUsualDecimalDigits = 18;

[[noreturn]] void divide_by_zero() { fail_row(kArithmeticError, "division by zero"); }

[[noreturn]] void refuse_operands(const Call& call) {
  fail("{} {} {} is not defined{}", call[0].type.to_string(), call.name, call[1].type.to_string(),
       call[0].type.is_string() || call[1].type.is_string() ? "; CAST the string, or join strings with ||" : "");
}

Type decimal_result(char op, const Type& a, const Type& b) {
  // Counting all 19 digits of a BIGINT would leave no room for a fraction in COUNT(*) / 2.0.
  const bool has_all_digits = std::max(a.digits(), b.digits()) == kMaxDecimalDigits;
  const auto whole_of = [](const Type& type) {
    return std::min(type.digits() - type.scale, type.digits() == kMaxDecimalDigits ? 12 : 18);
  };
  int whole = std::max(whole_of(a), whole_of(b)) + 1;
  int scale = std::max(a.scale, b.scale);
  if (op == '*') {
    whole = whole_of(a) + whole_of(b);
    scale = std::min(a.scale + b.scale, std::max({kUsualDecimalDigits - whole, a.scale, std::min(b.scale, 6)}));
  } else if (op == '/') {
    whole = whole_of(a) + b.scale;
    scale = std::min(std::max(kFewestDecimalsOfQuotient, a.scale + b.digits() + 1),
                     std::max(a.scale, kUsualDecimalDigits - whole));
  }
  Type type(Type::Decimal, has_all_digits ? kMaxDecimalDigits : std::min(whole + scale, kUsualDecimalDigits), scale);
  // Seconds stay a part of a time when they are shifted, or scaled by a whole number.
  const auto is_whole = [](const Type& each) { return each.scale == 0 && !each.is_wide(); };
  const bool is_sum = op == '+' || op == '-';
  type.is_part_of_a_time = (a.is_part_of_a_time && (is_sum || is_whole(b))) ||
                           (b.is_part_of_a_time && (is_sum || (op == '*' && is_whole(a))));
  // 64 bits may be too few for both the largest quotient and its fraction.
  const bool is_wide = a.is_wide() || b.is_wide() || (op == '/' && scale < kFewestDecimalsOfQuotient);
  return is_wide ? type.widened(kFewestDecimalsOfQuotient) : type;
}

Value approximate(char op, double a, double b, const Type& type) {
  if (op == '/' && b == 0) divide_by_zero();
  return fit_approximate(op == '+' ? a + b : op == '-' ? a - b : op == '*' ? a * b : a / b, type);
}

Value exact(char op, const Exact& a, const Exact& b, const Type& type) {
  if (op == '+') return fit(a.units_at(type.scale) + b.units_at(type.scale), type);
  if (op == '-') return fit(a.units_at(type.scale) - b.units_at(type.scale), type);
  if (op == '*') return Exact{a.units * b.units, a.scale + b.scale}.as(type);
  if (b.units == 0) divide_by_zero();
  return fit(type.is_integer() ? a.units / b.units : divide_rounding(a.units_at(type.scale + b.scale), b.units), type);
}

Expr on_wide_numbers(char op, const Expr& a, const Expr& b, const Type& type) {
  const auto compute = [op, type, left = a.type, right = b.type](const Value& first, const Value& second,
                                                                 Arena& arena) {
    const Exact x = Exact::of(first, left);
    const Exact y = Exact::of(second, right);
    return (op == '+' ? x + y : op == '-' ? x + -y : op == '*' ? x * y : x / y).as(type, arena);
  };
  return strict(type, compute, a, b);
}

Expr on_numbers(char op, const Expr& a, const Expr& b) {
  const Type common = *common_type(a.type, b.type);
  if (common.is_approximate()) {
    const auto compute = [op, common](const Value& x, const Value& y) {
      return approximate(op, x.as_real(), y.as_real(), common);
    };
    return strict(common, compute, a.cast_to(common), b.cast_to(common));
  }
  const Type type = common.is_integer() ? common : decimal_result(op, a.type, b.type);
  if (type.is_wide()) return on_wide_numbers(op, a, b, type);
  const auto compute = [op, type, left = a.type.scale, right = b.type.scale](const Value& x, const Value& y) {
    return exact(op, {x.as_integer(), left}, {y.as_integer(), right}, type);
  };
  return strict(type, compute, a, b);
}

/// For values that are counts of the same thing, either milliseconds or months.
Expr add_counts(const Type& type, const Expr& a, int sign, const Expr& b) {
  const auto compute = [type, sign](const Value& x, const Value& y) {
    const Int128 sum = x.as_integer() + Int128{y.as_integer()} * sign;
    return fit(type.kind == Type::Time ? (sum % kMillisPerDay + kMillisPerDay) % kMillisPerDay : sum, type);
  };
  return strict(type, compute, a, b);
}

Expr shift(const Expr& time, int sign, const Expr& interval) {
  if (interval.type.is_millis()) {
    const bool leaves_midnight = time.type.kind == Type::Date && interval.type.last_unit != Unit::Day;
    return add_counts(leaves_midnight ? Type::Timestamp : time.type, time, sign, interval);
  }
  if (time.type.kind == Type::Time) fail("a TIME has no months to add to");
  const auto compute = [sign](const Value& x, const Value& months) {
    return Value::integer(add_months(x.as_integer(), std::max(months.as_integer(), -INT64_MAX) * sign));
  };
  return strict(time.type, compute, time, interval);
}

Expr add_or_subtract(const Call& call) {
  const int sign = call.name == "+" ? 1 : -1;
  const Expr& a = call[0];
  const Expr& b = call[1];
  const std::optional<Type> common = common_type(a.type, b.type);
  Expr result;
  if (a.type.kind == Type::Null || b.type.kind == Type::Null) {
    result = Expr::of_constant({}, *common);
  } else if (common && common->is_number()) {
    result = on_numbers(call.name[0], a, b);
  } else if (common && common->kind == Type::Interval) {
    result = add_counts(*common, a, sign, b);
  } else if (common && common->is_datetime() && sign < 0) {
    result = add_counts(Type::interval(Unit::Day, Unit::Second), a, sign, b);
  } else if (a.type.is_datetime() && b.type.kind == Type::Interval) {
    result = shift(a, sign, b);
  } else if (b.type.is_datetime() && a.type.kind == Type::Interval && sign > 0) {
    result = shift(b, sign, a);
  } else {
    refuse_operands(call);
  }
  return result.type.kind == Type::Time ? result
                                        : result.with_timing(a.timing.plus(sign > 0 ? b.timing : b.timing.reversed()));
}

Expr scale_interval(const Expr& interval, char op, const Expr& factor) {
  const Type type = Type::interval(interval.type.first_unit, interval.type.last_unit);
  const auto compute = [op, type, factor_type = factor.type](const Value& amount, const Value& by) {
    const Exact number = Exact::of(by, factor_type);
    const Exact count{amount.as_integer()};
    return op == '*' ? (count * number).as(type) : fit((count / number).cut_at(0), type);
  };
  return strict(type, compute, interval, factor);
}

Timing scaled_timing(const Expr& value, const Expr& factor) {
  if (!factor.constant || factor.constant->is_null() || !factor.type.is_number()) return {};
  const double number = to_double(*factor.constant, factor.type);
  return number > 0 ? value.timing : number < 0 ? value.timing.reversed() : Timing{};
}

Expr multiply_or_divide(const Call& call) {
  const char op = call.name[0];
  const bool swapped =
      op == '*' && (call[1].type.kind == Type::Interval || (call[0].constant && call[0].type.is_number()));
  const Expr& value = call[swapped ? 1 : 0];
  const Expr& factor = call[swapped ? 0 : 1];
  if (value.type.kind == Type::Null || factor.type.kind == Type::Null)
    return Expr::of_constant({}, *common_type(value.type, factor.type));
  if (!factor.type.is_number() || (!value.type.is_number() && value.type.kind != Type::Interval)) refuse_operands(call);
  const Expr result = value.type.is_number() ? on_numbers(op, call[0], call[1]) : scale_interval(value, op, factor);
  return result.timing.trend == Timing::Constant ? result : result.with_timing(scaled_timing(value, factor));
}

Expr negate(const Call& call) {
  const Expr value = call[0].type.kind == Type::Interval ? call[0] : call.number(0);
  const auto compute = [type = value.type](const Value& x, Arena& arena) {
    if (type.is_wide()) return (-Exact::of(x, type)).as(type, arena);
    return x.is_real() ? Value::real(0 - x.as_real()) : fit(-Int128{x.as_integer()}, type);
  };
  return strict(value.type, compute, value).with_timing(value.timing.reversed());
}

/// (a - b) MONTH: the whole months from b to a.
Expr months_apart(const Call& call) {
  const auto compute = [](const Value& a, const Value& b) {
    const int64_t months = month_number(a.as_integer()) - month_number(b.as_integer());
    const int64_t overshoot = add_months(b.as_integer(), months) - a.as_integer();
    return Value::integer(months - (months > 0 && overshoot > 0 ? 1 : months < 0 && overshoot < 0 ? -1 : 0));
  };
  return strict(Type::interval(Unit::Year, Unit::Month), compute, call.datetime(0), call.datetime(1))
      .with_timing(call[0].timing.plus(call[1].timing.reversed()));
}

constexpr Function kArithmeticFunctions[] = {
    {"+", 2, 2, add_or_subtract},    {"-", 2, 2, add_or_subtract}, {"*", 2, 2, multiply_or_divide},
    {"/", 2, 2, multiply_or_divide}, {"NEGATE", 1, 1, negate},     {"MONTHS APART", 2, 2, months_apart},
};

}  // namespace

std::span<const Function> arithmetic_functions() { return kArithmeticFunctions; }

}  // namespace lagline::sql
