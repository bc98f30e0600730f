// Kernel#format, and String#%.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/ruby/methods/methods.h"
#include "formats/text.h"

namespace lagline::ruby {
namespace {

constexpr int kMostDigits = 100;

/// What follows a %, as in -08.3f.
struct Directive {
  explicit Directive(std::string_view& text) {
    flags = text.substr(0, text.find_first_not_of("-+ 0"));
    text.remove_prefix(flags.size());
    width = take_number(text);
    if (text.starts_with('.')) precision = take_number(text = text.substr(1));
    if (text.empty()) fail("incomplete format specifier; use %% for a percent sign");
    letter = text[0];
    text.remove_prefix(1);
  }

  static size_t take_number(std::string_view& text) {
    size_t number = 0;
    for (; !text.empty() && is_digit(text[0]); text.remove_prefix(1))
      check_string_size(number = number * 10 + (text[0] - '0'));
    return number;
  }

  [[nodiscard]] bool has(char flag) const { return flags.find(flag) != std::string_view::npos; }
  [[nodiscard]] std::string_view sign(bool negative) const {
    return negative ? "-" : has('+') ? "+" : has(' ') ? " " : "";
  }

  void append_padded(std::string& out, std::string_view sign, size_t zeros, std::string_view text,
                     bool may_fill) const {
    const size_t padding = width - std::min(width, sign.size() + zeros + length_of(text));
    const bool fills = may_fill && has('0') && !has('-');
    out.append(has('-') || fills ? 0 : padding, ' ').append(sign).append(zeros + (fills ? padding : 0), '0');
    out.append(text).append(has('-') ? padding : 0, ' ');
  }

  std::string_view flags;
  size_t width = 0;
  std::optional<size_t> precision;
  char letter = 0;
};

void append_whole(std::string& out, const Directive& directive, int base, const Object& value) {
  const int64_t number = strict_integer(value);
  if (number < 0 && base != 10 && directive.sign(false).empty())
    fail("%{} of a negative number needs the flag +", directive.letter);
  std::array<char, 64> digits{};
  char* end =
      std::to_chars(digits.begin(), digits.end(), number < 0 ? -static_cast<uint64_t>(number) : number, base).ptr;
  if (directive.letter == 'X')
    std::transform(digits.begin(), end, digits.begin(), [](char c) { return ascii_upper(c); });
  const std::string_view text(digits.begin(), end);
  const size_t zeros = std::max(directive.precision.value_or(0), text.size()) - text.size();
  directive.append_padded(out, directive.sign(number < 0), zeros, text, !directive.precision);
}

void append_fractional(std::string& out, const Directive& directive, std::chars_format style, const Object& value) {
  const double number = strict_float(value);
  if (!std::isfinite(number))
    return directive.append_padded(out, directive.sign(number < 0), 0, std::isnan(number) ? "NaN" : "Inf", false);
  const size_t precision = directive.precision.value_or(6);
  if (precision > kMostDigits) fail("a fraction has at most {} digits", kMostDigits);
  std::array<char, 320 + kMostDigits> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), std::fabs(number), style, static_cast<int>(precision)).ptr;
  directive.append_padded(out, directive.sign(std::signbit(number)), 0, {digits.begin(), end}, true);
}

void append_textual(std::string& out, const Directive& directive, const Object& value, Arena& arena) {
  const Value whole = build_string(arena, [&](std::string& text) {
    directive.letter == 'p' ? append_inspected(text, value) : value.append_to_s(text);
  });
  directive.append_padded(
      out, "", 0, directive.precision ? utf8_prefix(whole.as_text(), *directive.precision) : whole.as_text(), false);
}

void append_directive(std::string& out, const Directive& directive, const Object& value, Arena& arena) {
  switch (directive.letter) {
    case 'd':
    case 'i':
    case 'u': return append_whole(out, directive, 10, value);
    case 'x':
    case 'X': return append_whole(out, directive, 16, value);
    case 'o': return append_whole(out, directive, 8, value);
    case 'b': return append_whole(out, directive, 2, value);
    case 'f': return append_fractional(out, directive, std::chars_format::fixed, value);
    case 'e': return append_fractional(out, directive, std::chars_format::scientific, value);
    case 'g': return append_fractional(out, directive, std::chars_format::general, value);
    case 's':
    case 'p': return append_textual(out, directive, value, arena);
    default: fail("the format directive %{} is not supported", printable({&directive.letter, 1}));
  }
}

template <class Item>
Object formatted(std::string_view format, std::span<const Item> values, Arena& arena) {
  return build_string(arena, [&](std::string& out) {
    for (size_t percent = 0; (percent = format.find('%')) != std::string_view::npos; check_string_size(out.size())) {
      out += format.substr(0, percent);
      format.remove_prefix(percent + 1);
      const Directive directive(format);
      if (directive.letter == '%') {
        out += '%';
        continue;
      }
      if (values.empty()) fail("too few arguments");
      append_directive(out, directive, values[0], arena);
      values = values.subspan(1);
    }
    out += format;
  });
}

Object format_function(const Call& c) { return formatted(c[0].to_str(), c.arguments.subspan(1), c.arena); }

Object format_operator(const Call& c) {
  return c[0].is(Type::Array) ? formatted(c.text(), c[0].to_ary(), c.arena) : formatted(c.text(), c.arguments, c.arena);
}

}  // namespace

void define_format_methods(MethodTables& tables) {
  tables.define(Type::Kernel, {{"format sprintf", {1, Arity::kMany}, Type::String, format_function}});
  tables.define(Type::String, {{"%", 1, Type::String, format_operator}});
}

}  // namespace lagline::ruby
