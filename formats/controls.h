#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// Whether a character controls a terminal, or changes the direction or line breaks of the text around it.
constexpr bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || c == 0x061C || c == 0x200E || c == 0x200F ||
         (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

/// As \x1B or \u202E.
std::string escape_of(char32_t control);

/// Valid UTF-8 in which all such characters but LF and tab are escaped.
std::string with_controls_escaped(std::string_view text);

}  // namespace lagline
