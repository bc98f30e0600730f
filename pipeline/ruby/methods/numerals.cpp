// Numbers read from text: leniently by String's methods, and strictly by Integer() and Float().

#include <charconv>

#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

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

/// Takes a prefix such as 0x, if it agrees with `base`, and returns the radix. With a base of 0, the prefix decides.
int take_radix(std::string_view& text, int64_t base) {
  if (base < 0 || base == 1 || base > 36) fail("invalid radix {}", base);
  for (const auto& [prefix, radix] : {std::pair("0x", 16), {"0d", 10}, {"0o", 8}, {"0b", 2}}) {
    if ((base != 0 && base != radix) || !equal_ignoring_case(text.substr(0, 2), prefix)) continue;
    text.remove_prefix(2);
    return radix;
  }
  return base != 0 ? static_cast<int>(base) : text.starts_with('0') ? 8 : 10;
}

Object to_i(const Call& c) {
  std::string_view text = trim(c.text());
  std::string& digits = number_scratch(take_sign(text));
  const int base = take_radix(text, c.has(0) ? c[0].to_int() : 10);
  move_digits(text, digits, base);
  int64_t number = 0;
  const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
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

Object integer_of(const Call& c) {
  return integer(strict_integer(c[0], c.has(1) ? std::optional(c[1].to_int()) : std::nullopt));
}
Object float_of(const Call& c) { return real(strict_float(c[0])); }

}  // namespace

Object converted(const Call& call, size_t most_arguments, Object (*convert)(const Call&)) {
  const Keywords keywords(call, most_arguments, {"exception"});
  if (!keywords.rest.has(0)) fail("there is no value to convert");
  if (!equal(keywords["exception"], boolean(false))) return convert(keywords.rest);
  try {
    return convert(keywords.rest);
  } catch (const Error&) {
    return {};
  }
}

Rational leading_rational(std::string_view written, bool whole) {
  std::string_view text = trim(written);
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
  if (whole && (!text.empty() || written.find_first_of("0123456789") == std::string_view::npos)) {
    fail("invalid value for Rational(): \"{}\"", printable(written, 60));
  }
  return Rational::of(numerator, denominator);
}

int64_t strict_integer(const Object& value, std::optional<int64_t> base) {
  if (!value.is(Type::String)) {
    if (base) fail("base specified for non string value");
    return value.is(Type::Time) ? value.as<ZonedTime>().moment.seconds : value.to_int();
  }
  std::string_view text = trim(value.to_str());
  std::string& digits = number_scratch(take_sign(text));
  const int radix = take_radix(text, base.value_or(0));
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
  if (kDecimal.matches(value.to_str())) return leading_float(value.to_str());
  static const Regex kHexadecimal(R"(\A\s*[+-]?0[xX]\h+\s*\z)", {});
  if (!kHexadecimal.matches(value.to_str())) fail("invalid value for Float(): \"{}\"", printable(value.to_str(), 60));
  return static_cast<double>(strict_integer(value));
}

void define_numeral_methods(MethodTables& tables) {
  tables.define(Type::String, {
                                  {"to_i", {0, 1}, Type::Integer, to_i},
                                  {"to_f", 0, Type::Float, [](const Call& c) { return real(leading_float(c.text())); }},
                                  {"to_r", 0, Type::Rational,
                                   [](const Call& c) -> Object { return leading_rational(c.text(), false); }},
                              });
  tables.define(
      Type::Kernel,
      {
          {"Integer", {1, 3}, Type::Integer | Type::Nil, [](const Call& c) { return converted(c, 2, integer_of); }},
          {"Float", {1, 2}, Type::Float | Type::Nil, [](const Call& c) { return converted(c, 1, float_of); }},
      });
}

}  // namespace lagline::ruby
