// Kernel#format, and String#%.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

constexpr int kMaxDigits = 100;

/// The values to format, which directives take in turn, by number or by name.
class FormatArguments {
 public:
  explicit FormatArguments(std::span<const Object> values) : values_(values) {}

  Object next() { return numbered(++taken_); }

  [[nodiscard]] Object numbered(size_t number) const {
    if (number == 0 || number > values_.size()) fail("too few arguments");
    return values_[number - 1];
  }

  [[nodiscard]] Object named(std::string_view name) const {
    if (values_.size() != 1 || !values_[0].is(Type::Hash)) fail("one hash required");
    const Value* value = values_[0].value().find(name);
    if (value == nullptr) fail("key<{}> not found", printable(name));
    return *value;
  }

 private:
  std::span<const Object> values_;
  size_t taken_ = 0;
};

/// What follows a %, as in -08.3f, 2$s, <took>d or {name}.
struct Directive {
  Directive(std::string_view& text, FormatArguments& arguments) {
    std::optional<Object> chosen;
    while (letter == 0) {
      if (text.empty()) fail("incomplete format specifier; use %% for a percent sign");
      if (is_digit(text[0]) && text[0] != '0') {
        const size_t number = take_number(text);
        if (skip(text, '$')) {
          chosen = arguments.numbered(number);
        } else {
          width = number;
        }
      } else if (skip(text, '*')) {
        const int64_t number = std::max(arguments.next().to_int(), -INT64_MAX);
        if (number < 0) flags += '-';
        check_string_size(width = std::abs(number));
      } else if (skip(text, '.')) {
        const int64_t number = skip(text, '*') ? arguments.next().to_int() : static_cast<int64_t>(take_number(text));
        if (number >= 0) check_string_size(precision.emplace(number));
      } else if (text[0] == '<' || text[0] == '{') {
        const size_t close = text.find(text[0] == '<' ? '>' : '}');
        if (close == std::string_view::npos) fail("malformed name - unmatched parenthesis");
        chosen = arguments.named(text.substr(1, close - 1));
        if (text[0] == '{') letter = 's';
        text.remove_prefix(close + 1);
      } else {
        if (std::string_view("-+ 0#").find(text[0]) != std::string_view::npos)
          flags += text[0];
        else
          letter = text[0];
        text.remove_prefix(1);
      }
    }
    if (letter != '%') value = chosen ? *chosen : arguments.next();
  }

  static bool skip(std::string_view& text, char wanted) {
    if (!text.starts_with(wanted)) return false;
    text.remove_prefix(1);
    return true;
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

  std::string flags;
  size_t width = 0;
  std::optional<size_t> precision;
  char letter = 0;
  Object value;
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
  std::string prefix(directive.sign(number < 0));
  if (directive.has('#') && base != 10 && number != 0)
    prefix += base != 8 ? std::string{'0', directive.letter} : zeros == 0 ? "0" : "";
  directive.append_padded(out, prefix, zeros, text, !directive.precision);
}

void append_fractional(std::string& out, const Directive& directive, std::chars_format style, const Object& value) {
  const double number = strict_float(value);
  if (!std::isfinite(number))
    return directive.append_padded(out, directive.sign(number < 0), 0, std::isnan(number) ? "NaN" : "Inf", false);
  const size_t precision = directive.precision.value_or(6);
  if (precision > kMaxDigits) fail("a fraction has at most {} digits", kMaxDigits);
  std::array<char, 320 + kMaxDigits> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), std::fabs(number), style, static_cast<int>(precision)).ptr;
  if (directive.has('#')) fail("the flag # is supported only for integers");
  if (directive.letter == 'E' || directive.letter == 'G') std::replace(digits.begin(), end, 'e', 'E');
  directive.append_padded(out, directive.sign(std::signbit(number)), 0, {digits.begin(), end}, true);
}

void append_textual(std::string& out, const Directive& directive, const Object& value, Arena& arena) {
  const Value whole = build_string(arena, [&](std::string& text) {
    directive.letter == 'p' ? append_inspected(text, value) : value.append_to_s(text);
  });
  directive.append_padded(
      out, "", 0, directive.precision ? utf8_prefix(whole.as_text(), *directive.precision) : whole.as_text(), false);
}

void append_character(std::string& out, const Directive& directive, const Object& value) {
  std::string character;
  if (value.is(Type::String)) {
    character = utf8_prefix(value.to_str(), 1);
  } else {
    const int64_t code = value.to_int();
    if (code < 0 || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) fail("invalid character");
    append_utf8(character, static_cast<char32_t>(code));
  }
  directive.append_padded(out, "", 0, character, false);
}

void append_directive(std::string& out, const Directive& directive, Arena& arena) {
  const Object& value = directive.value;
  switch (directive.letter) {
    case '%': return out.push_back('%');
    case 'c': return append_character(out, directive, value);
    case 'd':
    case 'i':
    case 'u': return append_whole(out, directive, 10, value);
    case 'x':
    case 'X': return append_whole(out, directive, 16, value);
    case 'o': return append_whole(out, directive, 8, value);
    case 'B':
    case 'b': return append_whole(out, directive, 2, value);
    case 'f': return append_fractional(out, directive, std::chars_format::fixed, value);
    case 'E':
    case 'e': return append_fractional(out, directive, std::chars_format::scientific, value);
    case 'G':
    case 'g': return append_fractional(out, directive, std::chars_format::general, value);
    case 's':
    case 'p': return append_textual(out, directive, value, arena);
    default: fail("the format directive %{} is not supported", printable({&directive.letter, 1}));
  }
}

Object formatted(std::string_view format, std::span<const Object> values, Arena& arena) {
  FormatArguments arguments(values);
  return build_string(arena, [&](std::string& out) {
    for (size_t percent = 0; (percent = format.find('%')) != std::string_view::npos; check_string_size(out.size())) {
      out += format.substr(0, percent);
      format.remove_prefix(percent + 1);
      append_directive(out, Directive(format, arguments), arena);
    }
    out += format;
  });
}

Object format_function(const Call& c) { return formatted(c[0].to_str(), c.arguments.subspan(1), c.arena); }

Object format_operator(const Call& c) {
  if (!c[0].is(Type::Array)) return formatted(c.text(), c.arguments, c.arena);
  return formatted(c.text(), std::vector<Object>(c[0].to_ary().begin(), c[0].to_ary().end()), c.arena);
}

}  // namespace

void define_format_methods(MethodTables& tables) {
  tables.define(Type::Kernel, {{"format sprintf", {1, Arity::kMany}, Type::String, format_function}});
  tables.define(Type::String, {{"%", 1, Type::String, format_operator}});
}

}  // namespace lagline::ruby
