#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "formats/quick_hash.h"
#include "formats/short_copy.h"

namespace lagline {

/// Numbers the different keys in one batch of records. A key is known by its name and by the key of the object that it
/// is in. The table's size and the work of a search are bounded, whatever the keys are.
class KeyTable {
 public:
  using Id = uint16_t;
  static constexpr Id kRecord = 0;  // the parent of the top-level keys
  static constexpr Id kNoRoom = UINT16_MAX;
  static constexpr size_t kCapacity = 1024;

  struct Key {
    std::string_view name;
    Id parent = kRecord;
  };

  /// A new key gets the next number, and its `name` must last until clear().
  [[gnu::always_inline]] Id find_or_add(Id parent, std::string_view name) {
    constexpr size_t kMaxProbes = 16;
    for (size_t slot = slot_of(parent, name), end = slot + kMaxProbes; slot != end; ++slot) {
      Id& id = slots_[slot % kSlots];
      if (id == kRecord) return add(parent, name, id);
      if (keys_[id].parent == parent && equal_short(keys_[id].name, name)) return id;
    }
    return kNoRoom;
  }

  /// By number. The first stands for the record.
  [[nodiscard]] const std::vector<Key>& keys() const { return keys_; }

  void clear() {
    if (keys_.size() > 1) slots_.fill(kRecord);
    keys_.resize(1);
  }

 private:
  static constexpr size_t kSlots = 4 * kCapacity;

  [[gnu::always_inline]] static size_t slot_of(Id parent, std::string_view name) {
    const size_t size = name.size();
    uint64_t hash = scramble(size << 16 | parent);
    if (size >= 4 && size <= 16) {
      const auto pair_at = [&](size_t at) {
        return uint64_t{load<uint32_t>(name.data() + at)} << 32 | load<uint32_t>(name.end() - 4 - at);
      };
      hash ^= pair_at(0) + scramble(pair_at(size / 8 * 4));
    } else {
      hash ^= std::hash<std::string_view>()(name);
    }
    return slot_among<kSlots>(hash ^ hash >> 32);
  }

  Id add(Id parent, std::string_view name, Id& slot) {
    if (keys_.size() == kCapacity) return kNoRoom;
    keys_.push_back({name, parent});
    return slot = static_cast<Id>(keys_.size() - 1);
  }

  std::vector<Key> keys_{1};
  std::array<Id, kSlots> slots_{};
};

}  // namespace lagline
