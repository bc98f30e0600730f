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

/// The sets of bytes to search for. Each can test one byte, or 16 at once with the results in their top bits.

/// The bytes that must be escaped in a JSON string.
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
/// A bit for each of the 16 bytes at `from`.
template <class Set>
[[gnu::always_inline]] inline unsigned matches_at(const char* from) {
  return _mm_movemask_epi8(Set::has(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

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
    if (const unsigned found = matches_at<Set>(from); found != 0) return from + std::countr_zero(found);
  }
  // The rest usually has no such byte, which two overlapping loads can confirm.
  if (end - from >= 8 ? ends_are_free<Set, int64_t>(from, end)
                      : end - from >= 4 && ends_are_free<Set, int32_t>(from, end)) {
    return end;
  }
#endif
  while (from != end && !Set::has(*from)) ++from;
  return from;
}

/// Like find(), for a text that has at least 16 bytes before `end`, though fewer may follow `from`.
template <class Set>
[[gnu::always_inline]] inline const char* find_in_long(const char* from, const char* end) {
#ifdef __SSE2__
  for (; end - from >= 16; from += 16) {
    if (const unsigned found = matches_at<Set>(from); found != 0) return from + std::countr_zero(found);
  }
  return from + std::countr_zero((matches_at<Set>(end - 16) | 1U << 16) >> (16 - (end - from)));
#else
  return find<Set>(from, end);
#endif
}

/// Like find(), for a set whose bytes are far apart.
template <class Set>
[[gnu::always_inline]] inline const char* find_rare(const char* from, const char* end) {
#ifdef __SSE2__
  for (; end - from >= 64; from += 64) {
    const auto has_at = [&](int piece) {
      return Set::has(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + piece));
    };
    if (_mm_movemask_epi8(has_at(0) | has_at(1) | has_at(2) | has_at(3)) == 0) continue;
    const auto bits_at = [&](int at) { return uint64_t{matches_at<Set>(from + at)} << at; };
    return from + std::countr_zero(bits_at(0) | bits_at(16) | bits_at(32) | bits_at(48));
  }
#endif
  return find<Set>(from, end);
}

/// How often `wanted` occurs in `text`.
inline size_t count(std::string_view text, char wanted) {
  size_t total = 0;
  // In a form that compilers vectorise: the sum of a piece fits in a byte.
  for (constexpr size_t kPiece = 240; text.size() >= kPiece; text.remove_prefix(kPiece)) {
    uint8_t sum = 0;
    for (size_t at = 0; at < kPiece; ++at) sum = static_cast<uint8_t>(sum + (text[at] == wanted ? 1 : 0));
    total += sum;
  }
  for (const char c : text) total += c == wanted ? 1 : 0;
  return total;
}

/// Copies `text`, and returns true if it has no byte of the set. One branch on its size serves both jobs.
template <class Set>
[[gnu::always_inline]] inline bool copy_if_free(char* out, std::string_view text) {
  const size_t size = text.size();
#ifdef __SSE2__
  if (size > 16) {
    const auto copy_16 = [&](size_t at) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + at));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + at), bytes);
      return Set::has(bytes);
    };
    __m128i found = copy_16(size - 16);
    for (size_t at = 0; at < size - 16; at += 16) found |= copy_16(at);
    return _mm_movemask_epi8(found) == 0;
  }
  if (size >= 4) {
    const size_t step = size / 8 * 4;
    const auto word_at = [&](size_t at) { return load<int32_t>(text.data() + at); };
    const __m128i bytes = _mm_set_epi32(word_at(0), word_at(step), word_at(size - 4 - step), word_at(size - 4));
    copy_quarters<4>(out, text);
    return _mm_movemask_epi8(Set::has(bytes)) == 0;
  }
#endif
  for (size_t at = 0; at < size; ++at) {
    if (Set::has(out[at] = text[at])) return false;
  }
  return true;
}

}  // namespace lagline::scan
