#pragma once

// Hashes for small tables that are asked for every field. They are easy to make collide, so a search must be bounded.

#include <bit>
#include <cstddef>
#include <cstdint>

namespace lagline {

/// Every bit of `number` affects the top bits of the result. The factor is 2^64 over the golden ratio.
constexpr uint64_t scramble(uint64_t number) { return number * 0x9E3779B97F4A7C15; }

template <size_t kSlots>
constexpr size_t slot_among(uint64_t number) {
  static_assert(std::has_single_bit(kSlots));
  return scramble(number) >> (64 - std::countr_zero(kSlots));
}

template <size_t kSlots>
size_t slot_among(const char* address) {
  return slot_among<kSlots>(std::bit_cast<uintptr_t>(address));
}

}  // namespace lagline
