#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lagline {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_word_char(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_utf8_continuation(char c) { return (c & 0xC0) == 0x80; }
constexpr char ascii_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }
constexpr char ascii_upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c; }

std::string ascii_lower(std::string_view text);
std::string ascii_upper(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string_view> parts, std::string_view separator);

/// Bytes in the valid UTF-8 sequence that starts `text`, or 0 if it starts with none.
size_t utf8_sequence_length(std::string_view text);
/// Bytes in the run of valid sequences, each of two bytes or more, that starts `text`.
size_t valid_non_ascii_prefix(std::string_view text);
size_t utf8_length(std::string_view text);
/// The first `characters` code points of `text`.
std::string_view utf8_prefix(std::string_view text, size_t characters);
/// `text` with U+FFFD for each byte that is not UTF-8.
std::string valid_utf8(std::string_view text);
/// The code point of one valid sequence.
char32_t decode_utf8(std::string_view sequence);
void append_utf8(std::string& out, char32_t code_point);

/// A user's text made safe for a terminal or a log line: controls and invalid bytes escaped, and cut to `limit`.
std::string printable(std::string_view text, size_t limit = 200);

/// The whole of `text` as a number, with an optional sign.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

void append_integer(std::string& out, int64_t number);
/// The shortest text that reads back as `number`, spelled as Ruby does: 2.0, 1.0e+20, 1.0e-05.
void append_real(std::string& out, double number);
/// The same for a finite number, into room for 32 bytes. Returns the end.
char* write_real(char* out, double number);

}  // namespace lagline
