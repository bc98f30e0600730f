#include "formats/regex_ruby_scanner.h"

#include <charconv>

#include "formats/encoding.h"
#include "formats/error.h"
#include "formats/text.h"

namespace lagline {

RubyPatternScanner::RubyPatternScanner(std::string_view pattern) : rest_(pattern) {
  if (!is_valid_utf8(pattern)) fail("it is not UTF-8");
}

std::string_view RubyPatternScanner::take(size_t size) {
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string_view RubyPatternScanner::take_through(char closer, std::string_view what) {
  const std::string_view inside = take(rest_.find(closer));
  if (take(1).empty()) fail("{} has no closing {}", what, closer);
  return inside;
}

std::optional<uint32_t> RubyPatternScanner::take_number(int base, size_t most_digits) {
  const std::string_view digits = rest_.substr(0, most_digits);
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  if (error != std::errc{}) return std::nullopt;
  take(end - digits.data());
  return number;
}

std::u32string RubyPatternScanner::take_literal() {
  if (!skip("\\")) return {take_character()};
  if (skip("u")) return take_unicode_escape();
  if (static_cast<unsigned char>(peek()) >= 0x80) return {take_character()};
  const char32_t byte = take_escaped_byte();
  return {byte < 0x80 ? byte : complete_sequence(byte)};
}

char32_t RubyPatternScanner::take_character() {
  if (at_end()) fail("it ends within an escape");
  return static_cast<unsigned char>(peek()) < 0x80 ? take(1)[0] : decode_utf8(take(utf8_sequence_length(rest_)));
}

/// Reads what follows a backslash.
char32_t RubyPatternScanner::take_escaped_byte() {
  if (const auto octal = take_number(8, 3)) return *octal;
  if (skip("x")) {
    const auto hex = take_number(16, 2);
    if (!hex) fail(R"(\x takes one or two hex digits; a code point is written \u{{...}})");
    return *hex;
  }
  if (skip("c") || skip("C-")) return take_character() & 0x1F;
  if (at("C") || at("M")) fail("the escape \\{} is not supported", peek());
  const char32_t letter = take_character();
  const size_t known = std::u32string_view(U"tnvfrae").find(letter);
  return known == std::u32string_view::npos ? letter : U"\t\n\v\f\r\a\x1B"[known];
}

/// Escaped bytes beyond ASCII must spell a character together, as \xC3\xA9 does.
char32_t RubyPatternScanner::complete_sequence(char32_t first_byte) {
  std::string bytes;
  for (char32_t byte = first_byte; byte <= 0xFF && bytes.size() < 4; byte = take_escaped_byte()) {
    bytes += static_cast<char>(byte);
    if (utf8_sequence_length(bytes) != 0) return decode_utf8(bytes);
    if (!skip("\\")) break;
  }
  fail(R"(the escaped bytes are not UTF-8; \uFFFD matches any such byte, and [^[:ascii:]] all that is not ASCII)");
}

std::u32string RubyPatternScanner::take_unicode_escape() {
  const bool braced = skip("{");
  std::u32string characters;
  do {
    while (braced && skip(" ")) {
    }
    if (!characters.empty() && at("}")) continue;
    const size_t before = rest_.size();
    const auto code_point = take_number(16, braced ? 7 : 4);
    if (!code_point || (!braced && before - rest_.size() < 4) || *code_point > 0x10FFFF ||
        (*code_point >= 0xD800 && *code_point <= 0xDFFF)) {
      fail("invalid Unicode escape");
    }
    characters += static_cast<char32_t>(*code_point);
  } while (braced && !skip("}"));
  return characters;
}

}  // namespace lagline
