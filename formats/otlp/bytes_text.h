#pragma once

// Bytes as text.

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "formats/base64.h"

namespace lagline::otlp {

inline std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(2 * bytes.size());
  for (const char byte : bytes) (text += kDigits[(byte >> 4) & 0xF]) += kDigits[byte & 0xF];
  return text;
}

/// Nothing unless `text` is pairs of hex digits, in either case.
inline std::optional<std::string> from_hex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (const char* at = text.begin(); at != text.end(); at += 2) {
    uint8_t byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// Protobuf's JSON allows both alphabets, and neither it nor gRPC needs the padding.
inline std::optional<std::string> from_any_base64(std::string_view written) {
  std::string text(written);
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  return from_base64(text);
}

}  // namespace lagline::otlp
