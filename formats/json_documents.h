#pragma once

#include <functional>
#include <optional>
#include <string>

#include "formats/json.h"

namespace lagline {

/// Finds the JSON objects in a text, however they were pasted: one a line, with commas after them, in one array,
/// spread over lines, or run together. A broken one costs only itself.
class JsonDocuments {
 public:
  /// Appends more of the text, and returns false once there is no more.
  using Refill = std::function<bool(std::string&)>;

  struct Document {
    Result<Value> value;
    std::string_view text;  // valid until the next call
    int line;
  };

  explicit JsonDocuments(Refill refill) : refill_(std::move(refill)) {}
  explicit JsonDocuments(std::string_view whole_text) : buffer_(whole_text), ended_(true) {}

  /// The value lies in `arena`.
  std::optional<Document> next(Arena& arena);

 private:
  /// Whether the text has a byte `ahead` of the current place, reading more if need be.
  bool has(size_t ahead);
  [[nodiscard]] char at(size_t ahead) const { return buffer_[start_ + ahead]; }
  size_t line_end(size_t from);
  size_t broken_object_size();
  std::optional<size_t> object_size();
  Document take(size_t size, Result<Value> value);

  Refill refill_;
  std::string buffer_;
  bool ended_ = false;
  size_t start_ = 0;
  int line_ = 1;
  JsonReader reader_;
};

}  // namespace lagline
