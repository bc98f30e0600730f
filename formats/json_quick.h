#pragma once

#include <memory>

#include "formats/value.h"

namespace lagline {

/// JsonReader's fast path, on simdjson. It reads ordinary documents, and declines the rest: broken ones, and those
/// with invalid UTF-8, NaN, numbers that fit no 64 bits, or a great size.
class QuickJsonReader {
 public:
  QuickJsonReader();
  ~QuickJsonReader();

  bool read(std::string_view text, Arena& arena, Value& value);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// An object of `fields`, in which a repeated key keeps its first place and its last value.
Value object_of(std::span<Field> fields);

}  // namespace lagline
