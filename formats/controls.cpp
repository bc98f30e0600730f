#include "formats/controls.h"

#include <fmt/core.h>

#include "formats/text.h"

namespace lagline {

std::string escape_of(char32_t control) {
  if (control == '\n') return "\\n";
  if (control == '\t') return "\\t";
  if (control == '\r') return "\\r";
  const auto number = static_cast<uint32_t>(control);
  return number < 0x80 ? fmt::format("\\x{:02X}", number) : fmt::format("\\u{:04X}", number);
}

std::string with_controls_escaped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view sequence = text.substr(0, utf8_sequence_length(text));
    const char32_t c = sequence.empty() ? U'\uFFFD' : decode_utf8(sequence);
    if (is_control(c) && c != '\n' && c != '\t') {
      out += escape_of(c);
    } else {
      append_utf8(out, c);
    }
    text.remove_prefix(std::max<size_t>(sequence.size(), 1));
  }
  return out;
}

}  // namespace lagline
