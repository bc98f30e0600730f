#pragma once

// The stored form of a value. Unlike MessagePack it gives each container's size in bytes, so that a reader steps
// over the fields that it does not want without walking them.
//
//   value  = kind (1 byte), then by kind:
//            null, false, true: nothing        integer, time: zigzag varint     real: 8 bytes
//            numeral, text: varint size, bytes
//            array, object: size of the rest (4 bytes), varint count, members
//   member = a value in an array; varint key size, key, value in an object

#include <array>
#include <span>
#include <string>
#include <vector>

#include "formats/bytes.h"
#include "formats/value.h"

namespace lagline {

/// The top-level fields that a reader needs. Names match whatever their letter case.
class FieldSelection {
 public:
  static FieldSelection all();

  void add(std::string_view key);
  [[nodiscard]] bool is_all() const { return all_; }
  [[nodiscard]] size_t size() const { return keys_.size(); }

  enum class Match { None, InOtherCase, Exact };
  /// Among the keys that were added.
  [[nodiscard]] Match match(std::string_view key) const {
    return (initials_by_length_[key.size() % kLengths] & initial_bit(key)) != 0 ? match_by_name(key) : Match::None;
  }

 private:
  static constexpr size_t kLengths = 16;

  /// The same for a letter in either case.
  static uint32_t initial_bit(std::string_view key) { return uint32_t{1} << (key.empty() ? 0 : key[0] & 31); }
  [[nodiscard]] Match match_by_name(std::string_view key) const;

  bool all_ = false;
  std::array<uint32_t, kLengths> initials_by_length_{};
  std::vector<std::string> keys_;
};

void pack(ByteWriter& out, const Value& value);

/// Text in the result views the reader's bytes; containers lie in `arena`. Throws Error on malformed bytes.
Value unpack(ByteReader& in, Arena& arena);

/// Like unpack(), but an object keeps only the selected fields.
Value unpack_selected(ByteReader& in, const FieldSelection& selection, Arena& arena);

}  // namespace lagline
