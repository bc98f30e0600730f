#pragma once

#include <vector>

#include "formats/value.h"

namespace lagline {

/// JsonReader's fast path, for log lines. It reads ordinary documents in one pass, and declines the rest: broken ones,
/// and those with NaN, numbers that fit no 64 bits, or thousands of members.
///
/// It is written by hand because it leaves strings where they are. simdjson copies each one into a tree of its own,
/// from which a record has to copy it again, and took three times as long over the benchmark's lines.
class QuickJsonReader {
 public:
  /// The result views `text`, `arena` and, if it is an object, fields that last only until the next call.
  bool read(std::string_view text, Arena& arena, Value& value);

 private:
  std::vector<Field> open_members_;
};

/// An object of `fields`, in which a repeated key keeps its first place and its last value.
Value object_of(std::span<Field> fields);

}  // namespace lagline
