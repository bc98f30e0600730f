#include "plugins/parser/field_type.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr std::array<std::string_view, 6> kKindNames{"string", "integer", "float", "bool", "array", "time"};

std::optional<TimeZone> zone_named(std::string_view text) {
  try {
    return TimeZone::parse(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// From `[zone:]format`, where both parts may hold colons of their own.
TimeReader time_reader_for(std::string_view detail, TimeZone zone) {
  constexpr size_t kOffsetWithColon = std::string_view("+09:00").size();
  for (const size_t end : {kOffsetWithColon, std::min(detail.find(':'), detail.size())}) {
    if (end > detail.size() || (end < detail.size() && detail[end] != ':')) continue;
    if (const auto named = zone_named(detail.substr(0, end))) {
      zone = *named;
      detail.remove_prefix(std::min(end + 1, detail.size()));
      break;
    }
  }
  TimeReader reader(zone);
  if (!detail.empty() && detail != "string") reader.add(detail);
  return reader;
}

std::string_view text_of(const Value& value, Arena& arena) {
  if (value.is_text()) return value.as_text();
  thread_local std::string text;
  text.clear();
  append_text(text, value);
  return arena.copy(text);
}

std::string_view from_first_digit_or_minus(std::string_view text) {
  text = trim(text);
  return text.substr(text.starts_with('+') ? 1 : 0);
}

Value leading_integer(std::string_view text) {
  text = from_first_digit_or_minus(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc::result_out_of_range) return Value::integer(number);
  text = {text.begin(), end};
  // JSON allows no leading zero.
  if (!text.starts_with('-')) text.remove_prefix(text.find_first_not_of('0'));
  return text.starts_with("-0") ? Value::text(text) : Value::numeral(text);
}

Value leading_real(std::string_view text) {
  text = from_first_digit_or_minus(text);
  double number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return Value::real(std::isfinite(number) ? number : 0);
}

Value to_integer(const Value& value, Arena& arena) {
  if (value.is_integer()) return value;
  if (value.is_real() && std::abs(value.as_real()) < 9e18) return Value::integer(static_cast<int64_t>(value.as_real()));
  if (value.is_real()) return value;
  const std::string_view text = text_of(value, arena);
  // fluentd would read 1.2e3 as 1.
  const auto real = text.find_first_of("eE") != std::string_view::npos ? parse_real(trim(text)) : std::nullopt;
  return real && std::isfinite(*real) ? to_integer(Value::real(*real), arena) : leading_integer(text);
}

bool is_true(std::string_view text) {
  return text == "1" || equal_ignoring_case(text, "true") || equal_ignoring_case(text, "yes");
}

/// As Ruby's String#split: empty pieces at the end are left out, and a blank stands for any run of blanks.
/// Cuts the text twice, so that a long array is made in one piece.
Value split_into_array(std::string_view text, std::string_view delimiter, Arena& arena) {
  const auto for_each_piece = [&](auto visit) {
    size_t index = 0;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view piece = rest.substr(0, rest.find(delimiter));
      if (!piece.empty() || delimiter != " ") visit(index++, piece);
      rest.remove_prefix(std::min(piece.size() + delimiter.size(), rest.size()));
    }
  };
  size_t count = 0;  // without the empty ones at the end
  for_each_piece([&](size_t index, std::string_view piece) { count = piece.empty() ? count : index + 1; });
  auto* items = arena.allocate<Value>(count);
  for_each_piece([&](size_t index, std::string_view piece) {
    if (index < count) std::construct_at(items + index, Value::text(piece));
  });
  return Value::array({items, count});
}

}  // namespace

FieldType::FieldType(std::string_view text, TimeZone default_zone) {
  const std::string_view name = text.substr(0, text.find(':'));
  const std::string_view detail = text.substr(std::min(name.size() + 1, text.size()));
  const auto* const found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) fail("\"{}\" is not a type{}", printable(name), suggestion(name, kKindNames));
  kind_ = static_cast<Kind>(found - kKindNames.begin());
  if (kind_ == Kind::Array && !detail.empty()) delimiter_ = detail;
  if (kind_ == Kind::Time) time_ = time_reader_for(detail, default_zone);
}

bool FieldType::misreads(const Value& value) const {
  if ((kind_ != Kind::Integer && kind_ != Kind::Float) || !value.is_text()) return false;
  const std::string_view text = from_first_digit_or_minus(value.as_text());
  const auto is_plain = [points = 0](char c) mutable { return is_digit(c) || (c == '.' && ++points == 1); };
  if (text == "-" || std::ranges::all_of(text, is_plain)) return false;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number)) return true;
  const std::string_view unit = trim({end, text.end()});
  return !unit.empty() && !is_letter(unit[0]) && unit[0] != '%' && !unit.starts_with("µ");
}

Value FieldType::convert(const Value& value, Arena& arena, Instant now) const {
  if (value.is_null()) return value;
  switch (kind_) {
    case Kind::String: return Value::text(text_of(value, arena));
    case Kind::Integer: return to_integer(value, arena);
    case Kind::Float: return value.is_real() ? value : leading_real(text_of(value, arena));
    case Kind::Bool: return Value::boolean(is_true(text_of(value, arena)));
    case Kind::Array: return value.is_array() ? value : split_into_array(text_of(value, arena), delimiter_, arena);
    case Kind::Time: break;
  }
  const Result<Instant> time = time_.read(value, now);
  return time ? Value::time(*time) : Value();
}

}  // namespace lagline
