#pragma once

#include <cstring>
#include <string_view>

namespace lagline {

template <size_t kWidth>
[[gnu::always_inline]] inline void copy_both_ends(char* out, std::string_view text) {
  std::memcpy(out, text.data(), kWidth);
  std::memcpy(out + text.size() - kWidth, text.data() + text.size() - kWidth, kWidth);
}

/// memcpy that returns the end. Most keys and values are so short that two overlapping moves beat a call.
[[gnu::always_inline]] inline char* copy_short(char* out, std::string_view text) {
  const size_t size = text.size();
  if (size > 32) {
    std::memcpy(out, text.data(), size);
  } else if (size >= 16) {
    copy_both_ends<16>(out, text);
  } else if (size >= 8) {
    copy_both_ends<8>(out, text);
  } else if (size >= 4) {
    copy_both_ends<4>(out, text);
  } else if (size > 0) {
    copy_both_ends<1>(out, text);
    out[size / 2] = text[size / 2];
  }
  return out + size;
}

}  // namespace lagline
