#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/error.h"
#include "formats/value.h"
#include "formats/value_limit.h"

namespace lagline {

/// Appends a value as MessagePack. A time becomes fluentd's EventTime, or whole seconds outside the years 1970 to 2105
/// that EventTime spans. A numeral that does not fit in 64 bits becomes text.
void append_msgpack(std::string& out, const Value& value);

// For a container whose members the caller appends itself; a map's are key, value, key, value.
void append_msgpack_array_head(std::string& out, size_t items);
void append_msgpack_map_head(std::string& out, size_t fields);
void append_msgpack_binary_head(std::string& out, size_t bytes);
void append_msgpack_binary(std::string& out, std::string_view bytes);

constexpr Failure kMsgpackCutShort{"the MessagePack is cut short"};

/// Reads consecutive values. After a failure its position is undefined.
///
/// bin and unknown extensions are read as text, EventTime and the standard timestamp as a time, and a key that is not
/// text as its spelling. Of a repeated key it keeps the first place and the last value.
class MsgpackReader {
 public:
  explicit MsgpackReader(std::string_view bytes) : rest_(bytes) {}

  /// Text in the result views the reader's bytes. Containers lie in `arena`, and take at most 16 bytes for each byte
  /// that there is to read, whatever lengths they claim. One reader gives at most kMaxValues in all.
  Result<Value> read(Arena& arena);
  /// Skips a value and returns its bytes. It checks the value as read() does, except for the size limit.
  Result<std::string_view> skip();
  /// If an array is next, steps to its first item and returns how many it claims.
  std::optional<size_t> enter_array() {
    const uint8_t first = lead();
    if (first >> 4 != kShortArray) return first >> 4 == kLongContainers ? enter_long_array() : std::nullopt;
    rest_.remove_prefix(1);
    return first & 0xF;
  }

  [[nodiscard]] bool at_map() const {
    return lead() >> 4 == kShortMap || (lead() >> 4 == kLongContainers && at_long_map());
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  // The upper half of a type byte.
  static constexpr int kShortMap = 0x8;
  static constexpr int kShortArray = 0x9;
  static constexpr int kLongContainers = 0xD;

  [[nodiscard]] uint8_t lead() const { return rest_.empty() ? 0 : static_cast<uint8_t>(rest_[0]); }
  std::optional<size_t> enter_long_array();
  [[nodiscard]] bool at_long_map() const;

  std::string_view rest_;
  size_t values_left_ = kMaxValues;
};

/// Finds where a value ends while its bytes are still arriving, and looks at none of them twice.
class MsgpackScanner {
 public:
  /// The size of the value that starts `bytes`, or 0 if it is not whole yet; the next call must then be given the same
  /// bytes and more. After a size, it is ready for another value.
  Result<size_t> scan(std::string_view bytes);

  /// A lower bound for the size of the unfinished value, so that one that is too large can be refused early.
  [[nodiscard]] uint64_t least_size() const { return scanned_ + values_due_; }

 private:
  uint64_t scanned_ = 0;
  uint64_t values_due_ = 1;
};

}  // namespace lagline
