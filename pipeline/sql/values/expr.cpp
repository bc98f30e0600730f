#include "pipeline/sql/values/expr.h"

#include <algorithm>

#include "pipeline/sql/values/casts.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {
namespace {

// A function that uses its argument twice doubles the work with each call of itself that is nested.
constexpr size_t kHeaviestExpression = 100'000;

Expr without_padding(const Expr& text) {
  const auto strip = [](const Value& value) {
    return Value::text(value.as_text().substr(0, value.as_text().find_last_not_of(' ') + 1));
  };
  return strict(Type::varchar(text.type.precision), strip, text);
}

/// The number's units at `scale`, as 16 bytes that sort as the numbers do.
Expr as_sortable_bytes(const Expr& number, int scale) {
  constexpr size_t kSize = sizeof(Int128);
  const auto encode = [own_scale = number.type.scale, scale](const Value& value, Arena& arena) {
    Int128 units = Exact{value.as_integer(), own_scale}.units_at(scale);
    char* bytes = arena.allocate<char>(kSize);
    for (size_t i = kSize; i-- > 0; units >>= 8) bytes[i] = static_cast<char>(i == 0 ? units ^ 0x80 : units);
    return Value::text({bytes, kSize});
  };
  return strict({Type::Binary, kSize}, encode, number);
}

/// No DECIMAL holds both a large BIGINT and a fine fraction, yet comparing them must not fail.
void widen_if_needed(std::span<Expr> expressions) {
  int scale = 0;
  for (const Expr& each : expressions) {
    if (each.type.is_wide() || (!each.type.is_exact() && each.type.kind != Type::Null)) return;
    scale = std::max(scale, each.type.scale);
  }
  const auto may_overflow = [scale](const Expr& each) {
    const Type& type = each.type;
    return type.is_exact() && type.scale < scale && type.digits() - type.scale + scale >= kMaxDecimalDigits;
  };
  if (std::ranges::none_of(expressions, may_overflow)) return;
  for (Expr& each : expressions) each = as_sortable_bytes(each, scale);
}

}  // namespace

Timing Timing::reversed() const {
  return {trend == Rising ? Falling : trend == Falling ? Rising : trend, of_rowtime, closes_late};
}

Timing Timing::plus(const Timing& other) const {
  if (trend == Constant) return other;
  if (other.trend == Constant) return *this;
  return trend == other.trend ? Timing{trend, of_rowtime && other.of_rowtime, closes_late || other.closes_late}
                              : Timing{};
}

Expr::Expr(Type of, Timing moves, Evaluate evaluate)
    : type(std::move(of)), timing(moves), evaluate_(std::make_shared<const Evaluate>(std::move(evaluate))) {}

Expr::Expr(Type of, std::span<const Expr> operands, Evaluate evaluate)
    : Expr(std::move(of), Timing{}, std::move(evaluate)) {
  for (const Expr& operand : operands) weight_ += operand.weight_;
  if (weight_ > kHeaviestExpression) fail("this expression takes more than {} steps", kHeaviestExpression);
  if (std::ranges::all_of(operands, [](const Expr& each) { return each.timing.trend == Timing::Constant; })) {
    timing.trend = Timing::Constant;
  }
  if (!std::ranges::all_of(operands, [](const Expr& each) { return each.constant.has_value(); })) return;
  try {
    Context context;
    *this = of_constant((*this)(Row{}, context), type);
  } catch (const RowError&) {
    // The error is raised for each row that evaluates this, and there may be no such row.
  }
}

Expr Expr::of_constant(const Value& value, Type type) {
  const auto storage = std::make_shared<Arena>();
  Expr expr;
  expr.type = std::move(type);
  expr.timing = {Timing::Constant};
  expr.constant = value.clone(*storage);
  expr.constant_storage_ = storage;
  return expr;
}

Expr Expr::of_column(size_t index, Type type, Timing timing) {
  Expr expr;
  expr.type = std::move(type);
  expr.timing = timing;
  expr.column_ = index;
  return expr;
}

Expr Expr::of_rowtime() {
  return {Type::Timestamp, Timing::rowtime(), [](const Row& row, Context&) { return Value::integer(row.time); }};
}

Expr Expr::with_timing(Timing moves) const {
  Expr copy = *this;
  if (!constant) copy.timing = moves;
  return copy;
}

Expr Expr::cast_to(const Type& target) const {
  if (!can_cast(type, target)) {
    const bool epoch =
        (type.kind == Type::Timestamp && target.is_number()) || (target.kind == Type::Timestamp && type.is_number());
    fail("{} cannot become {}{}", type.to_string(), target.to_string(),
         epoch ? "; UNIX_TIMESTAMP and TO_TIMESTAMP convert to and from epoch milliseconds" : "");
  }
  Expr result = *this;
  if (cast_changes_value(type, target)) {
    const auto convert = [from = type, target](const Value& value, Arena& arena) {
      return cast_value(value, from, target, arena);
    };
    result = strict(target, convert, *this);
    const bool keeps_order = !type.is_string() && !target.is_string() && target.kind != Type::Time;
    if (keeps_order) result = result.with_timing(timing);
  }
  result.type = target;
  result.at = at;
  return result;
}

Type unify(std::span<Expr> expressions) {
  Type common;
  for (const Expr& each : expressions) {
    const std::optional<Type> wider = common_type(common, each.type);
    if (!wider) fail("{} and {} do not go together; CAST one of them", common.to_string(), each.type.to_string());
    common = *wider;
  }
  for (Expr& each : expressions) each = each.cast_to(common);
  return common;
}

void make_comparable(std::span<Expr> expressions) {
  const auto typed = std::ranges::find_if(expressions, [](const Expr& each) {
    return each.type.is_number() || each.type.is_datetime() || each.type.kind == Type::Boolean;
  });
  const bool any_char = std::ranges::any_of(expressions, [](const Expr& each) { return each.type.kind == Type::Char; });
  for (Expr& each : expressions) {
    if (!each.type.is_string()) continue;
    if (typed != expressions.end()) {
      const bool keeps_type = !typed->type.is_exact();
      each = each.cast_to(keeps_type ? typed->type : Type::Double);
    } else if (any_char) {
      each = without_padding(each);
    }
  }
  widen_if_needed(expressions);
  unify(expressions);
}

}  // namespace lagline::sql
