#include <algorithm>

#include "pipeline/sql/syntax/parser.h"

namespace lagline::sql {
namespace {

int parse_length(Tokens& in, int otherwise) {
  if (!in.accept("(")) return otherwise;
  const auto length = static_cast<int>(in.integer("a length", 1, kLongestString));
  in.expect(")");
  return length;
}

Type parse_string_type(Tokens& in, Type::Kind fixed, Type::Kind varying) {
  return in.accept("VARYING") ? Type(varying, parse_length(in, kLongestString)) : Type(fixed, parse_length(in, 1));
}

Type parse_decimal(Tokens& in) {
  Type type(Type::Decimal, 18);
  if (!in.accept("(")) return type;
  type.precision = static_cast<int>(in.integer("a precision", 1, kMaxDecimalDigits));
  if (in.accept(",")) type.scale = static_cast<int>(in.integer("a scale", 0, type.precision));
  in.expect(")");
  return type;
}

/// Times always count milliseconds and leading fields have no limit, so a stated precision changes nothing.
void skip_precision(Tokens& in) {
  if (in.is("(")) parse_bracketed_list(in, [](Tokens& each) { return each.integer("a precision", 0, 53); });
}

Type with_any_precision(Tokens& in, Type::Kind kind) {
  skip_precision(in);
  return kind;
}

}  // namespace

Type parse_type(Tokens& in) {
  if (in.accept("BOOLEAN")) return Type::Boolean;
  if (in.accept("TINYINT")) return Type::TinyInt;
  if (in.accept("SMALLINT")) return Type::SmallInt;
  if (in.accept("INTEGER") || in.accept("INT")) return Type::Integer;
  if (in.accept("BIGINT")) return Type::BigInt;
  if (in.accept("DECIMAL") || in.accept("DEC") || in.accept("NUMERIC")) return parse_decimal(in);
  if (in.accept("REAL")) return Type::Real;
  if (in.accept("FLOAT")) return with_any_precision(in, Type::Double);
  if (in.accept("DOUBLE")) {
    in.accept("PRECISION");
    return Type::Double;
  }
  if (in.accept("VARCHAR")) return {Type::Varchar, parse_length(in, kLongestString)};
  if (in.accept("CHAR") || in.accept("CHARACTER")) return parse_string_type(in, Type::Char, Type::Varchar);
  if (in.accept("VARBINARY")) return {Type::Varbinary, parse_length(in, kLongestString)};
  if (in.accept("BINARY")) return parse_string_type(in, Type::Binary, Type::Varbinary);
  if (in.accept("DATE")) return Type::Date;
  if (in.accept("TIME")) return with_any_precision(in, Type::Time);
  if (in.accept("TIMESTAMP")) return with_any_precision(in, Type::Timestamp);
  if (in.accept("INTERVAL")) return parse_interval_units(in);
  in.unexpected("a type, such as INTEGER, DOUBLE, VARCHAR(64) or TIMESTAMP");
}

Unit parse_unit(Tokens& in) {
  for (size_t i = 0; i < kUnitNames.size(); ++i) {
    if (in.accept(kUnitNames[i])) return static_cast<Unit>(i);
  }
  in.unexpected("a unit from YEAR to SECOND");
}

Type parse_interval_units(Tokens& in) {
  const Unit first = parse_unit(in);
  skip_precision(in);
  // A TO that leads to no smaller unit is not ours, as in FLOOR((a - b) SECOND TO SECOND).
  const auto* const named = std::ranges::find(kUnitNames, in.peek(1).text);
  const auto last = static_cast<Unit>(named - kUnitNames.begin());
  if (!in.is("TO") || (named != kUnitNames.end() && last <= first)) return Type::interval(first, first);
  const Location at = in.take().at;
  if (counts_months(parse_unit(in)) != counts_months(first)) fail_at(at, "an interval cannot mix months with days");
  skip_precision(in);
  return Type::interval(first, last);
}

}  // namespace lagline::sql
