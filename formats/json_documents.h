#pragma once

#include <functional>
#include <optional>
#include <string>

#include "formats/json.h"

namespace lagline {

/// Finds the JSON objects in a text with any layout: one per line, separated by commas, in one array, spread over
/// lines, or with no separator. A broken object does not affect the others.
class JsonDocuments {
 public:
  /// Appends more of the text, and returns false once there is no more.
  using Refill = std::function<bool(std::string&)>;

  /// After such a document, the start of the next one cannot be found.
  static constexpr Failure kTooLarge{"a record is larger than 64 MiB"};

  struct Document {
    Result<Value> value;
    std::string_view text;  // valid until the next call
    int line;
    size_t repairs;  // as JsonReader's
  };

  explicit JsonDocuments(Refill refill) : refill_(std::move(refill)) {}
  explicit JsonDocuments(std::string_view whole_text = {}) : buffer_(whole_text), ended_(true) {}

  /// Goes on to another whole text. For many short ones, that is quicker than a new object for each.
  void start_over(std::string_view whole_text);

  /// The value lies in `arena`.
  std::optional<Document> next(Arena& arena);

 private:
  /// Whether the text has a byte `ahead` of the current place, reading more if needed.
  bool has(size_t ahead);
  [[nodiscard]] char at(size_t ahead) const { return buffer_[start_ + ahead]; }
  bool ends_line(size_t ahead);
  size_t line_end(size_t from);
  size_t broken_object_size();
  std::optional<size_t> object_size();
  Document take(size_t size, Result<Value> value);

  Refill refill_;
  std::string buffer_;
  bool ended_ = false;
  size_t start_ = 0;
  int line_ = 1;
  JsonReader reader_{JsonReader::Faults::Repaired};
};

}  // namespace lagline
