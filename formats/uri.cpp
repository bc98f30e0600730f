#include "formats/uri.h"

#include <fmt/core.h>

#include "formats/text.h"

namespace lagline {

std::string uri_encode(std::string_view text, std::string_view kept) {
  std::string out;
  for (const char c : text) {
    if (is_word_char(c) || c == '-' || c == '.' || c == '~' || kept.find(c) != std::string_view::npos) {
      out += c;
    } else {
      out += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return out;
}

}  // namespace lagline
