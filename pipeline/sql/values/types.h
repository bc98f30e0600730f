#pragma once

// At run time a SQL value is a Value, and its static type says what that means:
//
//   integers                     Integer        REAL, DOUBLE      Real (a REAL is rounded to 32 bits)
//   DECIMAL(p,s)                 Integer × 10^s   strings, binaries   Text
//   a wide DECIMAL               the same, or a Numeral of those units if they are not a 64-bit whole number
//   DATE, TIMESTAMP              Integer: ms since 1970
//   TIME, day-time intervals     Integer: ms
//   year-month intervals         Integer: months
//   records                      Array

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace lagline::sql {

enum class Unit { Year, Month, Day, Hour, Minute, Second };
constexpr std::array<std::string_view, 6> kUnitNames{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"};

/// A unit's length: in months for YEAR and MONTH, else in milliseconds.
constexpr int64_t length_of(Unit unit) {
  return std::array<int64_t, 6>{12, 1, 86'400'000, 3'600'000, 60'000, 1000}[static_cast<size_t>(unit)];
}
constexpr bool counts_months(Unit unit) { return unit <= Unit::Month; }

constexpr int64_t kMillisPerDay = length_of(Unit::Day);
constexpr int kLongestString = 65535;
constexpr int kMaxDecimalDigits = 19;
constexpr int kFewestDecimalsOfQuotient = 6;

struct Column;

struct Type {
  // Numbers and strings are each in the order in which they widen.
  enum Kind {
    Null,  // of the bare literal, which fits anywhere
    Boolean,
    TinyInt,
    SmallInt,
    Integer,
    BigInt,
    Decimal,
    Real,
    Double,
    Char,
    Varchar,
    Binary,
    Varbinary,
    Date,
    Time,
    Timestamp,
    Interval,
    Record,
  };

  Type(Kind of = Null, int size = 0, int fraction = 0) : kind(of), precision(size), scale(fraction) {}
  static Type varchar(int length = kLongestString) { return {Varchar, length}; }
  static Type interval(Unit first, Unit last);
  static Type record(std::vector<Column> columns);

  [[nodiscard]] bool is_integer() const { return kind >= TinyInt && kind <= BigInt; }
  [[nodiscard]] bool is_exact() const { return kind >= TinyInt && kind <= Decimal; }
  [[nodiscard]] bool is_wide() const { return printed_scale.has_value(); }
  [[nodiscard]] bool is_approximate() const { return kind == Real || kind == Double; }
  [[nodiscard]] bool is_number() const { return kind >= TinyInt && kind <= Double; }
  [[nodiscard]] bool is_string() const { return kind == Char || kind == Varchar; }
  [[nodiscard]] bool is_binary() const { return kind == Binary || kind == Varbinary; }
  [[nodiscard]] bool is_datetime() const { return kind >= Date && kind <= Timestamp; }
  [[nodiscard]] bool is_months() const { return kind == Interval && counts_months(first_unit); }
  [[nodiscard]] bool is_millis() const { return kind == Interval && !counts_months(first_unit); }

  /// This DECIMAL as a wide one, printed with at least `decimals`.
  [[nodiscard]] Type widened(int decimals) const;
  /// An exact number's digits, as though it were a DECIMAL.
  [[nodiscard]] int digits() const;
  [[nodiscard]] std::string to_string() const;

  Kind kind;
  int precision;  // a DECIMAL's digits, or a string's length
  int scale;
  /// Set for a wide DECIMAL: a quotient, or what is computed from one. Whatever its precision and scale, it keeps 36
  /// significant digits until it is cast or stored in a declared column.
  std::optional<int> printed_scale;
  bool is_part_of_a_time = false;  // its fraction is cut, and not rounded, so that 59.5 seconds do not become 60
  Unit first_unit = Unit::Day;
  Unit last_unit = Unit::Second;
  std::shared_ptr<const std::vector<Column>> fields;
};

struct Column {
  std::string name;
  Type type;
  bool not_null = false;
  std::string path;  // of an input column: where a JSON record holds it
  Location at;
};

/// The type that holds values of both, if there is one.
std::optional<Type> common_type(const Type& a, const Type& b);

/// A name as SQL must spell it: in quotes, unless it is upper case already.
std::string spell(std::string_view name);
/// suggestion(), among names that are spelt as SQL needs them.
std::string suggest_name(std::string_view name, const std::vector<std::string_view>& candidates);

/// Thrown when one row cannot be computed. The row goes to error_stream, and the query continues.
struct RowError {
  std::string_view name;
  std::string message;
};

constexpr std::string_view kCoercionError = "Coercion error";
constexpr std::string_view kArithmeticError = "Arithmetic error";
constexpr std::string_view kArgumentError = "Argument error";
constexpr std::string_view kNotNullError = "Not null violation";
constexpr std::string_view kRowtimeError = "Out of order ROWTIME";

template <class... Args>
[[noreturn]] void fail_row(std::string_view name, fmt::format_string<Args...> format, Args&&... args) {
  throw RowError{name, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace lagline::sql
