// Numbers read from text: leniently by String's methods, and strictly by Integer() and Float().

#include <charconv>

#include "formats/ruby/methods/methods.h"
#include "formats/text.h"

namespace lagline::ruby {
namespace {

/// Takes a number's sign and returns whether it was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

/// Moves digits from `text` to `out`, dropping any lone underscore between two of them.
void move_digits(std::string_view& text, std::string& out, int base = 10) {
  const auto digit_at = [&](size_t index) {
    const char c = index < text.size() ? ascii_lower(text[index]) : ' ';
    return (is_digit(c) ? c - '0' : is_letter(c) ? c - 'a' + 10 : base) < base;
  };
  while (digit_at(0)) {
    out += text[0];
    text.remove_prefix(digit_at(2) && text[1] == '_' ? 2 : 1);
  }
}

std::string& number_scratch(bool negative) {
  thread_local std::string digits;
  return digits.assign(negative ? 1 : 0, '-');
}

Object to_i(const Call& c) {
  const int64_t base = c.has(0) ? c[0].to_int() : 10;
  if (base < 2 || base > 36) fail("invalid radix {}", base);
  std::string_view text = trim(c.text());
  std::string& digits = number_scratch(take_sign(text));
  const std::string_view prefix = base == 16 ? "0x" : base == 10 ? "0d" : base == 8 ? "0o" : base == 2 ? "0b" : "";
  if (equal_ignoring_case(text.substr(0, prefix.size()), prefix)) text.remove_prefix(prefix.size());
  move_digits(text, digits, static_cast<int>(base));
  int64_t number = 0;
  const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), number, static_cast<int>(base));
  if (read.ec == std::errc::result_out_of_range) fail("the result does not fit a 64-bit Integer");
  return integer(number);
}

double leading_float(std::string_view text) {
  text = trim(text);
  std::string& digits = number_scratch(take_sign(text));
  move_digits(text, digits);
  if (text.size() > 1 && text[0] == '.' && is_digit(text[1])) {
    text.remove_prefix(1);
    move_digits(text, digits += '.');
  }
  if (text.starts_with('e') || text.starts_with('E')) {
    text.remove_prefix(1);
    digits += take_sign(text) ? "e-" : "e";
    move_digits(text, digits);
  }
  double number = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc::result_out_of_range) {
    fail("the number is out of range for a Float");
  }
  return number;
}

/// Reads a decimal number or a fraction, exactly.
Object to_r(const Call& c) {
  std::string_view text = trim(c.text());
  const auto take_number = [&](std::string& digits) {
    move_digits(text, digits);
    const std::optional<int64_t> number = digits.empty() || digits == "-" ? 0 : parse_integer(digits);
    if (!number || digits.size() > 20) fail("the result does not fit a 64-bit Integer");
    return *number;
  };
  std::string& digits = number_scratch(take_sign(text));
  int64_t numerator = take_number(digits);
  Wide denominator = 1;
  if (text.size() > 1 && text[0] == '.' && is_digit(text[1])) {
    text.remove_prefix(1);
    const size_t whole_digits = digits.size();
    numerator = take_number(digits);
    for (size_t i = whole_digits; i < digits.size(); ++i) denominator *= 10;
  }
  if (text.starts_with('e') || text.starts_with('E')) fail("to_r takes no exponent; use to_f");
  if (text.size() > 1 && text[0] == '/' && is_digit(text[1])) {
    text.remove_prefix(1);
    denominator = narrow(denominator) * Wide{take_number(number_scratch(false))};
  }
  return Rational::of(numerator, denominator);
}

}  // namespace

int64_t strict_integer(const Object& value, std::optional<int64_t> base) {
  if (!value.is(Type::String)) {
    if (base) fail("base specified for non string value");
    return value.is(Type::Time) ? value.as<ZonedTime>().moment.seconds : value.to_int();
  }
  if (base && (*base < 2 || *base > 36)) fail("invalid radix {}", *base);
  std::string_view text = trim(value.to_str());
  std::string& digits = number_scratch(take_sign(text));
  for (const auto& [prefix, radix] : {std::pair("0x", 16), {"0d", 10}, {"0o", 8}, {"0b", 2}}) {
    if (base.value_or(radix) != radix || !equal_ignoring_case(text.substr(0, 2), prefix)) continue;
    base = radix;
    text.remove_prefix(2);
    break;
  }
  const auto radix = static_cast<int>(base.value_or(text.starts_with('0') ? 8 : 10));
  move_digits(text, digits, radix);
  int64_t number = 0;
  const std::errc error = std::from_chars(digits.data(), digits.data() + digits.size(), number, radix).ec;
  if (error == std::errc::result_out_of_range) fail("the result does not fit a 64-bit Integer");
  if (error != std::errc{} || !text.empty()) fail("invalid value for Integer(): \"{}\"", printable(value.to_str(), 60));
  return number;
}

double strict_float(const Object& value) {
  if (!value.is(Type::String)) return value.to_float();
  static const Regex kDecimal(R"(\A\s*[+-]?(\d+(_\d+)*(\.\d+(_\d+)*)?|\.\d+)([eE][+-]?\d+)?\s*\z)", {});
  if (!kDecimal.matches(value.to_str())) fail("invalid value for Float(): \"{}\"", printable(value.to_str(), 60));
  return leading_float(value.to_str());
}

void define_numeral_methods(MethodTables& tables) {
  tables.define(Type::String, {
                                  {"to_i", {0, 1}, Type::Integer, to_i},
                                  {"to_f", 0, Type::Float, [](const Call& c) { return real(leading_float(c.text())); }},
                                  {"to_r", 0, Type::Rational, to_r},
                              });
  tables.define(Type::Kernel,
                {
                    {"Integer",
                     {1, 2},
                     Type::Integer,
                     [](const Call& c) {
                       return integer(strict_integer(c[0], c.has(1) ? std::optional(c[1].to_int()) : std::nullopt));
                     }},
                    {"Float", 1, Type::Float, [](const Call& c) { return real(strict_float(c[0])); }},
                });
}

}  // namespace lagline::ruby
