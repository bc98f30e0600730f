#include "pipeline/sql/adhoc/term.h"

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/any_time.h"
#include "pipeline/sql/adhoc/field_value.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

/// `convert` gives nothing for a value that is not `wanted`.
template <class Convert>
Expr converted(const Term& term, Type type, const char* wanted, Convert convert) {
  if (!term.is_dynamic) return term.expr;
  const auto compute = [term, wanted, convert](const Value& value, Arena& arena) {
    const std::optional<Value> result = convert(value, arena);
    if (!result) fail_row(kCoercionError, "{} is not {}", term.describe(value), wanted);
    return *result;
  };
  Expr result = strict(std::move(type), compute, term.expr);
  result.at = term.expr.at;
  return result;
}

}  // namespace

Term Term::dynamic(Expr of) {
  of.type = dynamic_type();
  return {std::move(of), true};
}

Expr Term::as_dynamic() const {
  const Type& type = expr.type;
  if (is_dynamic || type.is_integer() || type.is_string() || type.kind <= Type::Boolean) return dynamic(expr).expr;
  const auto compute = [type](const Value& value, Arena& arena) {
    if (!type.is_number()) return to_output(value, type, arena);
    if (type.kind == Type::Double) return tidy_number(value.as_real());
    const Exact number = Exact::of(value, type);
    return type.is_exact() && !number.has_fraction() ? whole_number(number.units_at(0), arena)
                                                     : tidy_number(number.to_double());
  };
  return strict(dynamic_type(), compute, expr);
}

Expr Term::as_number() const {
  return converted(*this, dynamic_type(), "a number", [](const Value& value, Arena&) { return number_in(value); });
}

Expr Term::as_integer() const {
  return converted(*this, Type::BigInt, "an integer of 64 bits", [](const Value& value, Arena&) {
    const std::optional<Value> number = number_in(value);
    return number && number->is_integer() ? number : std::nullopt;
  });
}

Expr Term::as_real() const {
  return converted(*this, Type::Double, "a number", [](const Value& value, Arena&) {
    const std::optional<Value> number = number_in(value);
    return number ? std::optional(Value::real(as_double(*number))) : std::nullopt;
  });
}

Expr Term::as_text() const {
  return converted(*this, Type::varchar(), "text", [](const Value& value, Arena& arena) {
    return value.is_text() ? value : Value::text(arena.copy(to_json(value)));
  });
}

Expr Term::as_boolean() const {
  return converted(*this, Type::Boolean, "true or false", [](const Value& value, Arena&) {
    const std::optional<bool> truth = boolean_in(value);
    return truth ? std::optional(Value::boolean(*truth)) : std::nullopt;
  });
}

Expr Term::as_timestamp() const {
  if (!is_dynamic) return expr;
  const auto read = [term = *this](const Row& row, Context& context) {
    const Value value = term.expr(row, context);
    if (value.is_null()) return value;
    const Result<Moment> time =
        read_any_time(value, {TimeZone::utc(), instant_from_nanos(context.started * kNanosPerMilli)});
    if (!time) fail_row(kCoercionError, "{} is not a time: {}", term.describe(value), time.reason());
    // Such as a duration, or a spreadsheet's count of days.
    constexpr int64_t kEarliestEpochMs = 100'000'000'000;
    if (time->millis() < kEarliestEpochMs && number_in(value))
      fail_row(kCoercionError, "{} is too small for a time since 1970; TO_TIMESTAMP takes any", term.describe(value));
    return fit(time->millis(), Type::Timestamp);
  };
  Expr result(Type::Timestamp, {&expr, 1}, read);
  result.at = expr.at;
  return result;
}

Expr Term::cast_to(const Type& type) const {
  if (!is_dynamic) return expr.cast_to(type);
  if (type.kind == Type::Boolean) return as_boolean();
  if (type.kind == Type::Timestamp || type.kind == Type::Date) return as_timestamp().cast_to(type);
  // By way of its digits, a number loses none.
  return type.is_approximate() ? as_real().cast_to(type) : as_text().cast_to(type);
}

std::string Term::describe(const Value& value) const {
  const std::string shown = printable(value.is_real() ? to_text(value) : to_json(value), 80);
  return field.empty() ? shown : fmt::format("{} ({})", printable(field), shown);
}

}  // namespace lagline::sql
