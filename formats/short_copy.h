#pragma once

#include <cstring>
#include <string_view>

namespace lagline {

/// memcpy that returns the end. Most keys and values are so short that two overlapping moves beat a call.
[[gnu::always_inline]] inline char* copy_short(char* out, std::string_view text) {
  const size_t size = text.size();
  const auto copy_both_ends = [&](size_t width) {
    std::memcpy(out, text.data(), width);
    std::memcpy(out + size - width, text.data() + size - width, width);
  };
  if (size > 32) {
    std::memcpy(out, text.data(), size);
  } else if (size >= 16) {
    copy_both_ends(16);
  } else if (size >= 8) {
    copy_both_ends(8);
  } else if (size >= 4) {
    copy_both_ends(4);
  } else if (size > 0) {
    copy_both_ends(1);
    out[size / 2] = text[size / 2];
  }
  return out + size;
}

}  // namespace lagline
