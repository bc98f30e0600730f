#pragma once

// Searches that look at 16 bytes at once. SSE2 is part of every x86-64; other machines get plain loops. None reads
// outside its text.

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "formats/short_copy.h"

namespace lagline::scan {

/// The sets of bytes to search for. Each says so of one byte, and of 16 as the top bit of each.

/// What cannot stand in a JSON string as it is.
struct JsonSpecial {
  static bool has(char c) { return c == '"' || c == '\\' || static_cast<uint8_t>(c) < 0x20; }
#ifdef __SSE2__
  static __m128i has(__m128i bytes) {
    const __m128i controls = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1F)), bytes);
    return controls | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
  }
#endif
};

struct NotAscii {
  static bool has(char c) { return static_cast<uint8_t>(c) >= 0x80; }
#ifdef __SSE2__
  static __m128i has(__m128i bytes) { return bytes; }
#endif
};

struct JsonSpecialOrNotAscii {
  static bool has(char c) { return JsonSpecial::has(c) || NotAscii::has(c); }
#ifdef __SSE2__
  static __m128i has(__m128i bytes) { return JsonSpecial::has(bytes) | bytes; }
#endif
};

#ifdef __SSE2__
/// Whether the first and the last Word of [from, end), which may overlap, have no byte of the set.
template <class Set, class Word>
[[gnu::always_inline]] inline bool ends_are_free(const char* from, const char* end) {
  Word first = 0;
  Word last = 0;
  std::memcpy(&first, from, sizeof first);
  std::memcpy(&last, end - sizeof last, sizeof last);
  constexpr int kLoaded = ((1 << sizeof first) - 1) * 0x101;
  return (_mm_movemask_epi8(Set::has(_mm_set_epi64x(last, first))) & kLoaded) == 0;
}
#endif

/// The first byte of the set in [from, end), or `end`.
template <class Set>
[[gnu::always_inline]] inline const char* find(const char* from, const char* end) {
#ifdef __SSE2__
  for (; end - from >= 16; from += 16) {
    const auto found = _mm_movemask_epi8(Set::has(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
    if (found != 0) return from + std::countr_zero(static_cast<unsigned>(found));
  }
  // The rest is mostly free of them, which two overlapping loads can show.
  if (end - from >= 8 ? ends_are_free<Set, int64_t>(from, end)
                      : end - from >= 4 && ends_are_free<Set, int32_t>(from, end)) {
    return end;
  }
#endif
  while (from != end && !Set::has(*from)) ++from;
  return from;
}

/// Copies `text`, and says whether it is free of the set's bytes. One look at its size serves both.
template <class Set>
[[gnu::always_inline]] inline bool copy_if_free(char* out, std::string_view text) {
  const size_t size = text.size();
#ifdef __SSE2__
  if (size >= 16) {
    const auto copy_16 = [&](size_t at) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + at));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + at), bytes);
      return Set::has(bytes);
    };
    __m128i found = copy_16(size - 16);
    for (size_t at = 0; at < size - 16; at += 16) found |= copy_16(at);
    return _mm_movemask_epi8(found) == 0;
  }
  const auto copy_as = [&]<class Word>(Word) {
    const bool is_free = ends_are_free<Set, Word>(text.begin(), text.end());
    copy_both_ends<sizeof(Word)>(out, text);
    return is_free;
  };
  if (size >= 8) return copy_as(int64_t{});
  if (size >= 4) return copy_as(int32_t{});
  if (size >= 2) return copy_as(int16_t{});
#endif
  for (size_t at = 0; at < size; ++at) {
    if (Set::has(out[at] = text[at])) return false;
  }
  return true;
}

}  // namespace lagline::scan
