#pragma once

#include <array>
#include <string_view>

#include "formats/block.h"
#include "formats/quick_hash.h"
#include "formats/short_copy.h"

namespace lagline {

/// The first short texts of a block's column. Most columns have few different ones, and a repeat is then one byte,
/// which costs less to write, to hold and to compress.
class KnownTexts {
 public:
  static constexpr uint8_t kNew = block::kMostKnownTexts;

  KnownTexts() {
    slots_.fill(kNew);
    entries_[kNew] = {.size = SIZE_MAX};
  }

  /// Its place, or kNew. A new text must last as long as this does. It takes the next place even if it has had one
  /// before, because a reader gives a place to every text that is spelt out.
  [[gnu::always_inline]] uint8_t find_or_add(std::string_view text) {
    const Entry wanted = Entry::of(text);
    size_t slot = slot_among<kSlots>(scramble(wanted.outer) + wanted.inner);
    bool is_known = entries_[slots_[slot]].equals(wanted);
    if (!is_known && slots_[slot] != kNew) {
      slot ^= 1;
      is_known = entries_[slots_[slot]].equals(wanted);
    }
    if (is_known) {
      ++repeats_;
      return slots_[slot];
    }
    if (count_ < kNew) {
      entries_[count_] = wanted;
      slots_[slot] = count_++;
    }
    return kNew;
  }

  [[nodiscard]] bool is_futile() const { return count_ == kNew && repeats_ < kNew / 4; }

 private:
  static constexpr size_t kSlots = 256;

  /// The two words hold all of a text of up to 16 bytes, and the ends of a longer one.
  struct Entry {
    uint64_t outer;
    uint64_t inner;
    const char* data;
    size_t size;

    [[gnu::always_inline]] static Entry of(std::string_view text) {
      const char* const at = text.data();
      const size_t size = text.size();
      const auto pair_at = [&](size_t from) {
        return uint64_t{load<uint32_t>(at + from)} << 32 | load<uint32_t>(at + size - 4 - from);
      };
      if (size >= 4 && size <= 16) return {pair_at(0), pair_at(size / 8 * 4), at, size};
      if (size > 16) return {load<uint64_t>(at), load<uint64_t>(at + size - 8), at, size};
      const auto byte_at = [&](size_t place) { return uint64_t{static_cast<uint8_t>(at[place])}; };
      return {size == 0 ? 0 : byte_at(0) << 16 | byte_at(size / 2) << 8 | byte_at(size - 1), 0, at, size};
    }

    [[nodiscard, gnu::always_inline]] bool equals(const Entry& other) const {
      if (((outer ^ other.outer) | (inner ^ other.inner) | (size ^ other.size)) != 0) return false;
      return other.size <= 16 || data == other.data || std::memcmp(data, other.data, other.size) == 0;
    }
  };

  std::array<uint8_t, kSlots> slots_;
  uint8_t count_ = 0;
  size_t repeats_ = 0;
  std::array<Entry, kNew + 1> entries_;  // the last equals nothing
};

}  // namespace lagline
