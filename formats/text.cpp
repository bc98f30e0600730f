#include "formats/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "formats/controls.h"
#include "formats/short_copy.h"

namespace lagline {
namespace {

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace

std::string ascii_lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = ascii_lower(c);
  return out;
}

std::string ascii_upper(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = ascii_upper(c);
  return out;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return ascii_lower(x) == ascii_lower(y); });
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view without_bom(std::string_view text) { return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text; }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.push_back(text.substr(0, end));
  }
  parts.push_back(text);
  return parts;
}

std::string join(std::span<const std::string_view> parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) out.append(i == 0 ? "" : separator).append(parts[i]);
  return out;
}

namespace {

[[gnu::always_inline]] inline size_t sequence_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length || !is_utf8_continuation(text[1]) || !is_utf8_continuation(text[length - 1]) ||
      !is_utf8_continuation(text[length / 2]))
    return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool not_a_character = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  return overlong || not_a_character ? 0 : length;
}

}  // namespace

size_t utf8_sequence_length(std::string_view text) { return sequence_length(text); }

size_t valid_non_ascii_prefix(std::string_view text) {
  size_t size = 0;
  // Three bytes make most Asian characters, and only two of their leads need a closer look.
  for (; text.size() - size >= 4; size += 3) {
    const auto word = load<uint32_t>(text.data() + size);
    if ((word & 0xC0C0F0) != 0x8080E0 || (word & 0xFF) == 0xE0 || (word & 0xFF) == 0xED) break;
  }
  for (size_t next = 0; (next = sequence_length(text.substr(size))) > 1;) size += next;
  return size;
}

size_t utf8_length(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), is_utf8_continuation);
}

std::string_view utf8_prefix(std::string_view text, size_t characters) {
  if (text.size() <= characters) return text;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_utf8_continuation(text[at]) && characters-- == 0) return text.substr(0, at);
  }
  return text;
}

std::string valid_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = utf8_sequence_length(text);
    out += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

char32_t decode_utf8(std::string_view sequence) {
  const auto lead = static_cast<unsigned char>(sequence[0]);
  char32_t code_point = sequence.size() == 1 ? lead : lead & (0x7F >> sequence.size());
  for (const char c : sequence.substr(1)) code_point = code_point << 6 | (c & 0x3F);
  return code_point;
}

void append_utf8(std::string& out, char32_t code_point) {
  const int trailing = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  constexpr std::array<char32_t, 4> kLead{0x00, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLead[trailing] | (code_point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3F));
}

std::string printable(std::string_view text, size_t limit) {
  std::string out;
  while (!text.empty() && out.size() < limit) {
    const std::string_view sequence = text.substr(0, utf8_sequence_length(text));
    if (sequence.empty()) {
      out += fmt::format("\\x{:02X}", static_cast<unsigned char>(text[0]));
    } else if (const char32_t c = decode_utf8(sequence); is_control(c)) {
      out += escape_of(c);
    } else {
      out += sequence;
    }
    text.remove_prefix(std::max<size_t>(sequence.size(), 1));
  }
  return text.empty() ? out : out + "...";
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_whole<int64_t>(text); }
std::optional<double> parse_real(std::string_view text) { return parse_whole<double>(text); }

void append_integer(std::string& out, int64_t number) {
  std::array<char, 20> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr - digits.data());
}

void append_real(std::string& out, double number) {
  if (!std::isfinite(number)) {
    out += std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
    return;
  }
  std::array<char, 32> buffer;
  out.append(buffer.data(), write_real(buffer.data(), number));
}

namespace {

/// Null unless it has at most six decimals and 15 digits. No two such numbers share a double, so that is its shortest
/// spelling, which is far quicker to check than to search for.
char* write_short_decimal(char* out, double number) {
  constexpr int64_t kScale = 1'000'000;
  const double size = std::fabs(number);
  if (size < 1e-4 || size >= 1e9) return nullptr;
  const int64_t millionths = std::llrint(size * kScale);
  if (static_cast<double>(millionths) / kScale != size) return nullptr;
  if (number < 0) *out++ = '-';
  out = std::to_chars(out, out + 10, millionths / kScale).ptr;
  *out++ = '.';
  int64_t fraction = millionths % kScale;
  do {
    *out++ = static_cast<char>('0' + fraction * 10 / kScale);
    fraction = fraction * 10 % kScale;
  } while (fraction != 0);
  return out;
}

}  // namespace

char* write_real(char* out, double number) {
  const double size = std::fabs(number);
  if (char* const end = write_short_decimal(out, number)) return end;
  const auto style =
      size == 0 || (size >= 1e-4 && size < 1e16) ? std::chars_format::fixed : std::chars_format::scientific;
  char* const end = std::to_chars(out, out + 30, number, style).ptr;
  char* const after_whole = std::find_if(out, end, [](char c) { return c == '.' || c == 'e'; });
  if (after_whole != end && *after_whole == '.') return end;
  std::copy_backward(after_whole, end, end + 2);
  std::copy_n(".0", 2, after_whole);
  return end + 2;
}

}  // namespace lagline
