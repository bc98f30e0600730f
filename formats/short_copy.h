#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace lagline {

template <size_t kWidth>
[[gnu::always_inline]] inline void copy_both_ends(char* out, std::string_view text) {
  std::memcpy(out, text.data(), kWidth);
  std::memcpy(out + text.size() - kWidth, text.data() + text.size() - kWidth, kWidth);
}

/// For a text of one to four times kWidth bytes.
template <size_t kWidth>
[[gnu::always_inline]] inline void copy_quarters(char* out, std::string_view text) {
  const size_t step = text.size() / (2 * kWidth) * kWidth;
  copy_both_ends<kWidth>(out, text);
  copy_both_ends<kWidth>(out + step, {text.data() + step, text.size() - 2 * step});
}

/// memcpy that returns the end. Most keys and values are so short that a few overlapping moves beat a call. One branch
/// covers the most common sizes, since the size of the next value is hard to predict.
[[gnu::always_inline]] inline char* copy_short(char* out, std::string_view text) {
  const size_t size = text.size();
  if (size >= 4 && size <= 16) {
    copy_quarters<4>(out, text);
  } else if (size > 64) {
    std::memcpy(out, text.data(), size);
  } else if (size > 16) {
    copy_quarters<16>(out, text);
  } else if (size > 0) {
    copy_both_ends<1>(out, text);
    out[size / 2] = text[size / 2];
  }
  return out + size;
}

template <class Word>
[[gnu::always_inline]] inline Word load(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// a == b, likewise without a call if they are short.
[[gnu::always_inline]] inline bool equal_short(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto differ_at = [&]<class Word>(Word, size_t at) {
    return load<Word>(a.data() + at) ^ load<Word>(b.data() + at);
  };
  const auto quarters_agree = [&](auto word) {
    const size_t last = size - sizeof word;
    const size_t step = size / (2 * sizeof word) * sizeof word;
    return (differ_at(word, 0) | differ_at(word, step) | differ_at(word, last - step) | differ_at(word, last)) == 0;
  };
  if (size >= 4 && size <= 16) return quarters_agree(uint32_t{});
  if (size > 16) return size <= 32 ? quarters_agree(uint64_t{}) : a == b;
  return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

}  // namespace lagline
