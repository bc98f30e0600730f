#include "pipeline/sql/adhoc/field_value.h"

#include <algorithm>
#include <cmath>

#include "formats/json.h"
#include "formats/numeral.h"
#include "formats/packed.h"
#include "formats/text.h"

namespace lagline::sql {
namespace {

constexpr double kLargestExactDouble = 0x1p53;
constexpr size_t kLongestExactNumber = 36;

// The first byte of a sort key.
constexpr char kRankOfNull = '0';
constexpr char kRankOfFalse = '1';
constexpr char kRankOfTrue = '2';
constexpr char kRankOfNumber = '3';
constexpr char kRankOfText = '4';
constexpr char kRankOfOther = '5';

bool has_digits(const Value& value) { return value.is_text() || value.kind() == Value::Kind::Numeral; }

/// A number as its nearest double and what that misses, so that long ids and nanoseconds compare exactly.
struct Magnitude {
  double nearest;
  double rest;

  bool operator<(const Magnitude& other) const {
    return nearest != other.nearest ? nearest < other.nearest : rest < other.rest;
  }
};

Magnitude magnitude_of_whole(Int128 number) {
  const auto nearest = static_cast<double>(number);
  return {nearest, static_cast<double>(number - static_cast<Int128>(nearest))};
}

std::optional<Magnitude> magnitude_in(const Value& value) {
  const std::optional<Value> number = number_in(value);
  if (!number) return std::nullopt;
  if (std::fabs(as_double(*number)) < kLargestExactDouble) return Magnitude{as_double(*number), 0};
  if (number->is_integer()) return magnitude_of_whole(number->as_integer());
  const std::string_view digits = has_digits(value) ? trim(value.as_text()) : "";
  const auto exact =
      digits.size() <= kLongestExactNumber && is_whole_number(digits) ? Exact::parse(digits) : std::nullopt;
  return exact ? magnitude_of_whole(exact->units) : Magnitude{number->as_real(), 0};
}

void append_sortable(std::string& out, double number) {
  const auto bits = std::bit_cast<uint64_t>(number + 0.0);
  const uint64_t rising = __builtin_bswap64(number < 0 ? ~bits : bits | uint64_t{1} << 63);
  out.append(reinterpret_cast<const char*>(&rising), sizeof rising);
}

void append_sortable(std::string& out, std::string_view text) {
  for (size_t zero = 0; (zero = text.find('\0')) != std::string_view::npos; text.remove_prefix(zero + 1))
    out.append(text.substr(0, zero + 1)) += '\1';
  out.append(text).append(2, '\0');
}

/// The number or boolean that is written as exactly this text, or else the text.
Value value_written_as(std::string_view text) {
  if (text == "true" || text == "false") return Value::boolean(text == "true");
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.empty() || !is_digit(digits.front()) || !is_digit(digits.back())) return Value::text(text);
  if (const auto whole = parse_integer(text))
    return digits.front() != '0' || text == "0" ? Value::integer(*whole) : Value::text(text);
  const Value number = parse_real(text) ? number_spelt(text) : Value();
  return number.is_real() && tidy_number(number.as_real()).is_real() ? number : Value::text(text);
}

}  // namespace

Value tidy_number(double number) {
  const bool is_whole = std::fabs(number) < kLargestExactDouble && number == std::trunc(number);
  return is_whole ? Value::integer(static_cast<int64_t>(number)) : Value::real(number);
}

Value whole_number(Int128 number, Arena& arena) {
  if (number >= INT64_MIN && number <= INT64_MAX) return Value::integer(static_cast<int64_t>(number));
  return Value::numeral(arena.copy(Exact{number}.to_string()));
}

std::optional<Value> number_in(const Value& value) {
  if (value.is_integer()) return value;
  std::optional<double> real;
  if (value.is_real()) {
    real = value.as_real();
  } else if (has_digits(value)) {
    const std::string_view text = trim(value.as_text());
    if (text.empty() || !is_digit(text.back())) return std::nullopt;
    if (const auto whole = parse_integer(text)) return Value::integer(*whole);
    real = parse_real(text);
  }
  return real && std::isfinite(*real) ? std::optional(tidy_number(*real)) : std::nullopt;
}

std::optional<bool> boolean_in(const Value& value) {
  if (value.is_bool()) return value.as_bool();
  if (value.is_text() && equal_ignoring_case(value.as_text(), "true")) return true;
  if (value.is_text() && equal_ignoring_case(value.as_text(), "false")) return false;
  return std::nullopt;
}

bool are_equal_values(const Value& a, const Value& b) {
  if (a.is_text() && b.is_text()) return a.as_text() == b.as_text();
  if (const std::optional<int> order = order_of_values(a, b)) return *order == 0;
  if (a.kind() != b.kind()) return false;
  Arena arena;
  ByteWriter first;
  ByteWriter second;
  append_group_key(first, a, arena);
  append_group_key(second, b, arena);
  return first.view() == second.view();
}

std::optional<int> order_of_values(const Value& a, const Value& b) {
  const auto order = [](const auto& x, const auto& y) { return x < y ? -1 : y < x ? 1 : 0; };
  if (a.is_integer() && b.is_integer()) return order(a.as_integer(), b.as_integer());
  if (a.is_bool() || b.is_bool())
    return boolean_in(a) && boolean_in(b) ? std::optional(order(boolean_in(a), boolean_in(b))) : std::nullopt;
  const std::optional<Magnitude> first = magnitude_in(a);
  const std::optional<Magnitude> second = magnitude_in(b);
  if (first && second) return order(*first, *second);
  if (first || second || !a.is_text() || !b.is_text()) return std::nullopt;
  return a.as_text().compare(b.as_text());
}

void append_group_key(ByteWriter& out, const Value& value, Arena& arena) {
  switch (value.kind()) {
    case Value::Kind::Text: return pack(out, value_written_as(value.as_text()));
    case Value::Kind::Real: return pack(out, tidy_number(value.as_real()));
    case Value::Kind::Numeral: {
      const auto real = is_whole_number(value.as_text()) ? std::nullopt : lossless_real(value.as_text());
      return pack(out, real ? tidy_number(*real) : Value::text(value.as_text()));
    }
    case Value::Kind::Array:
      out.fixed(static_cast<uint8_t>(PackedKind::Array));
      out.varint(value.items().size());
      for (const Value& item : value.items()) append_group_key(out, item, arena);
      return;
    case Value::Kind::Object: {
      const std::span<Field> fields = arena.copy(value.fields());
      std::ranges::sort(fields, {}, &Field::key);
      out.fixed(static_cast<uint8_t>(PackedKind::Object));
      out.varint(fields.size());
      for (const Field& field : fields) {
        out.text(field.key);
        append_group_key(out, field.value, arena);
      }
      return;
    }
    default: return pack(out, value);
  }
}

void append_sort_key(std::string& out, const Value& value, bool is_plain_text) {
  const bool is_converted = !(is_plain_text && value.is_text());
  if (value.is_null()) {
    out += kRankOfNull;
  } else if (const auto number = is_converted ? magnitude_in(value) : std::nullopt) {
    append_sortable(out += kRankOfNumber, number->nearest);
    if (std::fabs(number->nearest) >= kLargestExactDouble) append_sortable(out, number->rest);
  } else if (value.is_bool()) {
    out += value.as_bool() ? kRankOfTrue : kRankOfFalse;
  } else if (value.is_text()) {
    append_sortable(out += kRankOfText, value.as_text());
  } else {
    append_sortable(out += kRankOfOther, to_json(value));
  }
}

}  // namespace lagline::sql
