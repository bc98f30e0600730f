#include "formats/numeral.h"

#include <array>
#include <charconv>
#include <cmath>

#include "formats/text.h"

namespace lagline {
namespace {

/// Without sign, point, exponent, or zeros at either end.
std::string significant_digits(std::string_view number) {
  std::string digits(number.substr(0, number.find_first_of("eE")));
  std::erase_if(digits, [](char c) { return !is_digit(c); });
  digits.erase(0, digits.find_first_not_of('0'));
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

}  // namespace

Value number_spelt(std::string_view digits) {
  if (const std::optional<int64_t> whole = parse_integer(digits)) return Value::integer(*whole);
  const std::optional<double> real = parse_real(digits);
  if (real && !std::isfinite(*real)) return Value::real(*real);
  std::array<char, 32> written{};
  const bool is_spelt_alike = real && digits == std::string_view(written.data(), write_real(written.data(), *real));
  return is_spelt_alike ? Value::real(*real) : Value::numeral(digits);
}

Value approximated(const Value& value) {
  if (value.kind() != Value::Kind::Numeral || is_whole_number(value.as_text())) return value;
  const std::optional<double> real = parse_real(value.as_text());
  return real ? Value::real(*real) : value;
}

std::optional<double> lossless_real(std::string_view digits) {
  constexpr size_t kAlwaysExact = 15;
  const std::optional<double> real = parse_real(digits);
  if (!real || digits.size() <= kAlwaysExact) return real;
  const std::string wanted = significant_digits(digits);
  const bool is_exact =
      wanted.empty() || significant_digits(fmt::format("{:.{}e}", *real, wanted.size() - 1)) == wanted;
  return is_exact ? real : std::nullopt;
}

}  // namespace lagline
