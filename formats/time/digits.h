#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace lagline {

/// Appends `number`, padded on the left to `width`. A minus sign counts toward the width.
inline void append_padded(std::string& out, int64_t number, size_t width, char pad = '0') {
  if (width == 2 && pad == '0' && number >= 0 && number < 100) {
    out += static_cast<char>('0' + number / 10);
    out += static_cast<char>('0' + number % 10);
    return;
  }
  std::array<char, 20> reversed;
  size_t count = 0;
  uint64_t size = number < 0 ? 0 - static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
  do {
    reversed[count++] = static_cast<char>('0' + size % 10);
  } while ((size /= 10) != 0);
  if (number < 0 && pad == '0') out += '-';
  for (size_t used = count + (number < 0 ? 1 : 0); used < width; ++used) out += pad;
  if (number < 0 && pad != '0') out += '-';
  while (count > 0) out += reversed[--count];
}

/// Appends the first `count` digits of a fraction of a second, cut and never rounded.
inline void append_fraction(std::string& out, int32_t nanos, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    out += static_cast<char>('0' + nanos / 100'000'000);
    nanos = nanos % 100'000'000 * 10;
  }
}

/// Appends a zone offset as +0900 or, with a separator, +09:00.
inline void append_offset(std::string& out, int32_t offset, std::string_view separator) {
  out += offset < 0 ? '-' : '+';
  const int32_t minutes = (offset < 0 ? -offset : offset) / 60;
  append_padded(out, minutes / 60, 2);
  out += separator;
  append_padded(out, minutes % 60, 2);
}

}  // namespace lagline
