#include "pipeline/sql/values/casts.h"

#include <charconv>

#include "formats/base64.h"
#include "formats/text.h"
#include "formats/time/digits.h"
#include "formats/time/iso8601.h"
#include "formats/time/scanner.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {
namespace {

Unit next(Unit unit) { return static_cast<Unit>(static_cast<int>(unit) + 1); }
char separator_before(Unit unit) { return unit == Unit::Month ? '-' : unit == Unit::Hour ? ' ' : ':'; }

std::string datetime_text(int64_t millis, Type::Kind kind, bool always_fraction) {
  std::string text;
  append_iso8601(text, Moment::from_millis(millis), TimeZone::utc(), always_fraction || millis % 1000 != 0 ? 3 : 0);
  text.pop_back();
  const size_t t = text.find('T');
  text[t] = ' ';
  return kind == Type::Date ? text.substr(0, t) : kind == Type::Time ? text.substr(t + 1) : text;
}

std::string interval_text(int64_t amount, const Type& type) {
  std::string text = amount < 0 ? "-" : "+";
  Int128 rest = amount < 0 ? -Int128{amount} : amount;
  for (Unit unit = type.first_unit; unit <= type.last_unit; unit = next(unit)) {
    if (unit != type.first_unit) text += separator_before(unit);
    append_padded(text, static_cast<int64_t>(rest / length_of(unit)), unit == type.first_unit ? 1 : 2);
    rest %= length_of(unit);
  }
  if (type.last_unit == Unit::Second && rest != 0) append_padded(text += '.', static_cast<int64_t>(rest), 3);
  return text;
}

std::string text_of(const Value& value, const Type& type) {
  if (type.kind == Type::Boolean) return value.as_bool() ? "TRUE" : "FALSE";
  if (type.is_exact()) return Exact::of(value, type).to_string(type.printed_scale.value_or(type.scale));
  if (type.kind == Type::Real) return to_text(Value::real(Exact::of(value, type).to_double()));
  if (type.is_datetime()) return datetime_text(value.as_integer(), type.kind, false);
  return type.kind == Type::Interval ? interval_text(value.as_integer(), type) : to_text(value);
}

Value fit_string(std::string_view text, const Type& to, Arena& arena) {
  const auto length = static_cast<size_t>(to.precision);
  text = to.is_string() ? utf8_prefix(text, length) : text.substr(0, length);
  if (to.kind == Type::Varchar || to.kind == Type::Varbinary) return Value::text(text);
  const size_t padding = length - (to.is_string() ? utf8_length(text) : text.size());
  if (padding == 0) return Value::text(text);
  return Value::text(arena.copy(std::string(text) + std::string(padding, to.is_string() ? ' ' : '\0')));
}

Value from_timestamp(int64_t millis, const Type& to) {
  const int64_t time_of_day = floor_mod(millis, kMillisPerDay);
  return fit(to.kind == Type::Date ? millis - time_of_day : to.kind == Type::Time ? time_of_day : millis, to);
}

Value from_string(std::string_view text, const Type& to) {
  text = trim(text);
  std::string_view cause;
  if (to.is_exact()) {
    if (const auto number = Exact::parse(text)) return number->as(to);
  } else if (to.is_approximate()) {
    if (const auto number = parse_real(text)) return fit_approximate(*number, to);
  } else if (to.kind == Type::Boolean) {
    if (equal_ignoring_case(text, "UNKNOWN")) return {};
    if (equal_ignoring_case(text, "TRUE") || equal_ignoring_case(text, "FALSE"))
      return Value::boolean(text.size() == 4);
  } else if (to.kind == Type::Interval) {
    if (const auto amount = parse_interval(text, to)) return Value::integer(*amount);
  } else {
    Result<Moment> time = parse_iso8601(text, TimeZone::utc());
    if (!time && to.kind == Type::Time) time = parse_iso8601(fmt::format("1970-01-01 {}", text), TimeZone::utc());
    if (time) return from_timestamp(time->millis(), to);
    cause = time.reason();
  }
  fail_row(kCoercionError, "'{}' is not a valid {}{}{}", printable(text), to.to_string(), cause.empty() ? "" : ": ",
           cause);
}

Value from_interval(int64_t amount, const Type& from, const Type& to) {
  const int64_t unit = length_of(from.last_unit);
  if (to.is_approximate()) return fit_approximate(static_cast<double>(amount) / static_cast<double>(unit), to);
  if (to.is_exact()) return fit(divide_rounding(checked_multiply(amount, power_of_ten(to.scale)), unit), to);
  return Value::integer(to.last_unit == Unit::Second ? amount : amount - amount % length_of(to.last_unit));
}

}  // namespace

bool can_cast(const Type& from, const Type& to) {
  if (from.kind == Type::Null) return true;
  if (from.kind == Type::Record || to.kind == Type::Record) return from.fields == to.fields;
  if (from.is_binary() || to.is_binary()) return from.is_binary() && to.is_binary();
  if (from.is_string() || to.is_string()) return true;
  if (from.is_number()) return to.is_number() || (to.kind == Type::Interval && to.first_unit == to.last_unit);
  if (from.kind == Type::Interval)
    return to.is_number() || (to.kind == Type::Interval && from.is_months() == to.is_months());
  if (from.is_datetime() && to.is_datetime())
    return from.kind == to.kind || std::max(from.kind, to.kind) == Type::Timestamp;
  return from.kind == to.kind;
}

bool cast_changes_value(const Type& from, const Type& to) {
  if (from.kind == Type::Null) return false;
  if (from.is_wide() || to.is_wide()) return from.is_wide() != to.is_wide() || from.scale != to.scale;
  if (from.is_exact() && to.is_exact()) {
    return from.is_integer() && to.is_integer()
               ? from.kind > to.kind
               : from.scale != to.scale || from.digits() > to.digits() || to.is_integer();
  }
  if (to.kind == Type::Varchar && from.is_string()) return from.precision > to.precision;
  if (from.kind == Type::Interval && to.kind == Type::Interval) return from.last_unit > to.last_unit;
  return from.kind != to.kind || from.precision != to.precision;
}

Value cast_value(const Value& value, const Type& from, const Type& to, Arena& arena) {
  if (value.is_null()) return value;
  if (to.is_string() || to.is_binary()) {
    if (from.is_string() || from.is_binary()) return fit_string(value.as_text(), to, arena);
    std::string text = text_of(value, from);
    // A quotient gives up the decimals that there is no room for.
    for (int decimals = from.printed_scale.value_or(0); decimals > from.scale && std::ssize(text) > to.precision;)
      text = Exact::of(value, from).to_string(--decimals);
    if (std::ssize(text) > to.precision) fail_row(kCoercionError, "{} does not fit {}", text, to.to_string());
    return fit_string(arena.copy(text), to, arena);
  }
  if (from.is_string()) return from_string(value.as_text(), to);
  if (from.kind == Type::Interval) return from_interval(value.as_integer(), from, to);
  if (from.is_datetime()) return from_timestamp(value.as_integer(), to);
  if (to.is_approximate()) return fit_approximate(to_double(value, from), to);
  if (to.is_exact() && !to.is_wide() && from.is_part_of_a_time) return fit(Exact::of(value, from).cut_at(to.scale), to);
  if (to.is_exact()) return Exact::of(value, from).as(to, arena);
  if (to.kind != Type::Interval) return value;
  return (Exact::of(value, from) * Exact{length_of(to.last_unit)}).as(to);
}

std::optional<int64_t> parse_interval(std::string_view text, const Type& type) {
  TimeScanner in(trim(text));
  const bool negative = !in.skip('+') && in.skip('-');
  int64_t amount = 0;
  for (Unit unit = type.first_unit; unit <= type.last_unit; unit = next(unit)) {
    const bool leading = unit == type.first_unit;
    const auto count = leading || in.skip(separator_before(unit)) ? in.digits(1, 10) : std::nullopt;
    if (!count || (!leading && *count * length_of(unit) >= length_of(static_cast<Unit>(static_cast<int>(unit) - 1)))) {
      return std::nullopt;
    }
    amount += *count * length_of(unit);
  }
  if (type.last_unit == Unit::Second && in.skip('.')) amount += in.fraction().value_or(0) / kNanosPerMilli;
  return in.at_end() ? std::optional(negative ? -amount : amount) : std::nullopt;
}

std::optional<std::string> parse_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (const char* pair = digits.begin(); pair != digits.end(); pair += 2) {
    unsigned char byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

Value to_output(const Value& value, const Type& type, Arena& arena) {
  if (value.is_null()) return value;
  if (type.kind == Type::Decimal) return Value::numeral(arena.copy(text_of(value, type)));
  if (type.kind == Type::Real) return Value::real(Exact::of(value, type).to_double());
  if (type.is_binary()) return Value::text(arena.copy(to_base64(value.as_text())));
  if (!type.is_datetime()) return value.clone(arena);
  return Value::text(arena.copy(datetime_text(value.as_integer(), type.kind, type.kind == Type::Timestamp)));
}

int compare(const Value& a, const Value& b) {
  const auto order = [](const auto& x, const auto& y) { return x < y ? -1 : y < x ? 1 : 0; };
  if (a.is_null() || b.is_null()) return order(!a.is_null(), !b.is_null());
  if (a.is_text()) return a.as_text().compare(b.as_text());
  if (a.kind() == Value::Kind::Numeral || b.kind() == Value::Kind::Numeral)
    return order((Exact::units_of(a) + -Exact::units_of(b)).units, 0);
  return a.is_real() ? order(a.as_real(), b.as_real()) : order(a.as_integer(), b.as_integer());
}

}  // namespace lagline::sql
