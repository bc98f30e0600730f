// Comparisons, in which the other side says how to read a field.
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/sql/adhoc/field_value.h"
#include "pipeline/sql/adhoc/term_functions.h"
#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {
namespace {

/// As text, '2024-03-05T09:00Z' would come after '2024-03-05 10:00'.
bool is_written_time(const Term& term) {
  if (term.is_dynamic || !term.expr.constant || !term.expr.constant->is_text()) return false;
  const std::string_view text = term.expr.constant->as_text();
  return text.size() >= 10 && text[4] == '-' && parse_iso8601(text, TimeZone::utc());
}

bool is_sql_string(const Term& term) { return !term.is_dynamic && term.expr.type.is_string(); }

Term compare_values(const std::string& sign, const Term& a, const Term& b) {
  const auto has = [&](char each) { return sign.find(each) != std::string::npos; };
  if (has('<') == has('>')) {
    const auto compute = [wants_equal = has('=')](const Value& x, const Value& y) {
      return Value::boolean(are_equal_values(x, y) == wants_equal);
    };
    return {strict(Type::Boolean, compute, a.as_dynamic(), b.as_dynamic())};
  }
  const auto compute = [a, b, as_text = is_sql_string(a) || is_sql_string(b), less = has('<'), equal = has('=')](
                           const Value& x, const Value& y) {
    // '500' is a number to a field that holds one, but 'b' is text to all text.
    std::optional<int> order = order_of_values(x, y);
    if (!order && as_text && x.is_text() && y.is_text() && !number_in(is_sql_string(a) ? x : y))
      order = x.as_text().compare(y.as_text());
    if (!order) fail_row(kCoercionError, "{} cannot be compared with {}", a.describe(x), b.describe(y));
    return Value::boolean(*order == 0 ? equal : (*order < 0) == less);
  };
  return {strict(Type::Boolean, compute, a.as_dynamic(), b.as_dynamic())};
}

}  // namespace

Term compare_terms(const std::string& sign, const Term& a, const Term& b) {
  if (!a.is_dynamic && !b.is_dynamic) return {apply_function(sign, {a.expr, b.expr})};
  const Term& other = a.is_dynamic ? b : a;
  const Type& type = other.expr.type;
  if (is_written_time(other) && sign != "=" && sign != "<>")
    return {apply_function(sign, {a.as_timestamp(), b.as_timestamp()})};
  if (type.is_datetime() || type.kind == Type::Interval || type.is_binary()) {
    const Type wanted = type.kind == Type::Date ? Type::Timestamp : type;
    return {apply_function(sign, {a.cast_to(wanted), b.cast_to(wanted)})};
  }
  return compare_values(sign, a, b);
}

}  // namespace lagline::sql
