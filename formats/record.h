#pragma once

#include <span>
#include <string_view>

#include "formats/arena.h"
#include "formats/instant.h"
#include "formats/value.h"

namespace lagline {

/// One log event: a time, and fields in the order in which they were first set.
///
/// The fields lie in the record's arena. Keys and values are views, so whatever is set must last as long as the
/// arena does: a literal, a plugin's option, or a copy made in the arena.
class Record {
 public:
  Record(Arena& arena, Instant at) : time(at), arena_(&arena) {}
  /// A record with the same fields as `object`, which is left as it is.
  Record(Arena& arena, Instant at, const Value& object) : Record(arena, at) { move_to_new_room(object.fields()); }

  [[nodiscard]] Arena& arena() const { return *arena_; }
  [[nodiscard]] std::span<Field> fields() { return {fields_, size_}; }
  [[nodiscard]] std::span<const Field> fields() const { return {fields_, size_}; }
  /// The fields as an object, valid until the record changes.
  [[nodiscard]] Value object() const { return Value::object(fields()); }

  [[nodiscard]] const Value* find(std::string_view key) const { return object().find(key); }

  void set(std::string_view key, Value value);
  /// Sets a field to a copy of `text`.
  void set_text(std::string_view key, std::string_view text) { set(key, Value::text(arena_->copy(text))); }
  /// Adds a field that the caller knows to be new.
  void append(std::string_view key, Value value) {
    if (size_ == capacity_) move_to_new_room(fields());
    std::construct_at(fields_ + size_++, Field{key, value});
  }
  void remove(std::string_view key);
  void clear() { size_ = 0; }

  Instant time;

 private:
  void move_to_new_room(std::span<const Field> fields);

  Arena* arena_;
  Field* fields_ = nullptr;
  uint32_t size_ = 0;
  uint32_t capacity_ = 0;
};

}  // namespace lagline
