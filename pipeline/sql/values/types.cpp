#include "pipeline/sql/values/types.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline::sql {
namespace {

Type common_number(const Type& a, const Type& b) {
  const Type::Kind wider = std::max(a.kind, b.kind);
  if (wider != Type::Decimal) return wider;
  const int scale = std::max(a.scale, b.scale);
  const int whole_digits = std::max(a.digits() - a.scale, b.digits() - b.scale);
  Type type(Type::Decimal, std::min(whole_digits + scale, kMaxDecimalDigits), scale);
  type.is_part_of_a_time = a.is_part_of_a_time || b.is_part_of_a_time;
  const std::optional<int> printed_scale = std::max(a.printed_scale, b.printed_scale);
  return printed_scale ? type.widened(*printed_scale) : type;
}

}  // namespace

Type Type::interval(Unit first, Unit last) {
  Type type(Interval);
  type.first_unit = first;
  type.last_unit = last;
  return type;
}

Type Type::record(std::vector<Column> columns) {
  Type type(Record);
  type.fields = std::make_shared<const std::vector<Column>>(std::move(columns));
  return type;
}

Type Type::widened(int decimals) const {
  Type wide = *this;
  wide.printed_scale = std::max(scale, decimals);
  return wide;
}

int Type::digits() const { return kind == Decimal ? precision : std::array{3, 5, 10, 19}[kind - TinyInt]; }

std::string Type::to_string() const {
  constexpr std::array<std::string_view, Record + 1> kNames{
      "NULL", "BOOLEAN", "TINYINT", "SMALLINT",  "INTEGER", "BIGINT", "DECIMAL",   "REAL",     "DOUBLE",
      "CHAR", "VARCHAR", "BINARY",  "VARBINARY", "DATE",    "TIME",   "TIMESTAMP", "INTERVAL", "a record"};
  const auto unit = [](Unit which) { return kUnitNames[static_cast<size_t>(which)]; };
  if (kind == Decimal) return fmt::format("DECIMAL({},{})", precision, scale);
  if (is_string() || is_binary()) return fmt::format("{}({})", kNames[kind], precision);
  if (kind != Interval) return std::string(kNames[kind]);
  return first_unit == last_unit ? fmt::format("INTERVAL {}", unit(first_unit))
                                 : fmt::format("INTERVAL {} TO {}", unit(first_unit), unit(last_unit));
}

std::optional<Type> common_type(const Type& a, const Type& b) {
  if (a.kind == Type::Null) return b;
  if (b.kind == Type::Null) return a;
  if (a.is_number() && b.is_number()) return common_number(a, b);
  if ((a.is_string() && b.is_string()) || (a.is_binary() && b.is_binary())) {
    const bool same = a.kind == b.kind && a.precision == b.precision;
    return same ? a : Type(a.is_string() ? Type::Varchar : Type::Varbinary, std::max(a.precision, b.precision));
  }
  if (a.kind == Type::Interval && b.kind == Type::Interval && a.is_months() == b.is_months()) {
    return Type::interval(std::min(a.first_unit, b.first_unit), std::max(a.last_unit, b.last_unit));
  }
  if (std::min(a.kind, b.kind) == Type::Date && std::max(a.kind, b.kind) == Type::Timestamp) return Type::Timestamp;
  if (a.kind == b.kind && (a.kind == Type::Boolean || a.is_datetime())) return a;
  return std::nullopt;
}

std::string spell(std::string_view name) {
  const auto plain = [](char c) { return is_word_char(c) && c == ascii_upper(c); };
  if (!name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, plain)) return std::string(name);
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string suggest_name(std::string_view name, const std::vector<std::string_view>& candidates) {
  if (const auto nearest = nearest_word(name, candidates)) {
    const bool only_case = equal_ignoring_case(name, *nearest);
    return fmt::format("; did you mean {}?{}", spell(*nearest),
                       only_case ? " A name is upper case unless it stands in double quotes" : "");
  }
  std::vector<std::string> spelt;
  for (const std::string_view candidate : candidates) spelt.push_back(spell(candidate));
  return suggestion("", std::vector<std::string_view>(spelt.begin(), spelt.end()));
}

}  // namespace lagline::sql
