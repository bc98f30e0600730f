#pragma once

#include <memory>
#include <vector>

#include "formats/record.h"

namespace lagline {

/// A longer text is left to the reader that counts its values first.
constexpr size_t kLongestQuickJson = 1 << 20;

/// JsonReader's fast path, for log lines. It reads ordinary documents in one pass, and declines the rest: broken ones,
/// and those with NaN, very long numbers, or thousands of members.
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

/// A quicker way still, for the lines of one batch, which mostly have the same keys in the same order. It predicts each
/// key from the one before, and only compares the line with the text that led to that key's value in earlier lines. So
/// the records also share the bytes of their keys.
class JsonBatchReader {
 public:
  JsonBatchReader();
  ~JsonBatchReader();

  /// Forgets the lines before. Those that follow must last as long as `arena`.
  void start(Arena& arena, size_t line_count);
  /// Adds a record with the line's fields. It declines what QuickJsonReader does, what is not an object, tiny lines,
  /// repeated keys, and every line once the batch has had too many different keys.
  bool read(std::string_view line, Instant time, std::vector<Record>& records);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// An object of `fields`, in which a repeated key keeps its first place and its last value.
Value object_of(std::span<Field> fields);

}  // namespace lagline
