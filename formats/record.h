#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "formats/arena.h"
#include "formats/instant.h"
#include "formats/value.h"

namespace lagline {

class Trail;

/// One log event: a time, fields in the order in which they were first set, and perhaps metadata.
///
/// The fields lie in the record's arena. Keys and values are views, so whatever is set must last as long as the
/// arena does: a literal, a plugin's option, or a copy made in the arena.
class Record {
 public:
  /// The room that a new record should leave for what filters and outputs add.
  static constexpr size_t kSpareFields = 2;

  Record(Arena& arena, Instant at) : time(at), arena_(&arena) {}
  /// A record with the same fields as `object`, which is left as it is.
  Record(Arena& arena, Instant at, const Value& object) : Record(arena, at) { move_to_new_room(object.fields()); }
  /// A record that takes over `room`, a part of the arena whose first `size` fields are set.
  Record(Arena& arena, Instant at, std::span<Field> room, size_t size)
      : time(at),
        arena_(&arena),
        fields_(room.data()),
        size_(static_cast<uint32_t>(size)),
        capacity_(static_cast<uint32_t>(room.size())) {}

  [[nodiscard]] Arena& arena() const { return *arena_; }
  [[nodiscard]] std::span<Field> fields() { return {fields_, size_}; }
  [[nodiscard]] std::span<const Field> fields() const { return {fields_, size_}; }
  /// The fields as an object, valid until the record changes.
  [[nodiscard]] Value object() const { return Value::object(fields()); }

  [[nodiscard]] const Value* find(std::string_view key) const { return object().find(key); }

  void set(std::string_view key, Value value);
  /// Sets a field to a copy of `text`.
  void set_text(std::string_view key, std::string_view text) { set(key, Value::text(arena_->copy(text))); }
  /// Likewise, but empty text becomes null.
  void set_text_or_null(std::string_view key, std::string_view text) {
    text.empty() ? set(key, {}) : set_text(key, text);
  }
  /// Adds a field that the caller knows to be new.
  void append(std::string_view key, Value value) {
    if (size_ == capacity_) move_to_new_room(fields());
    std::construct_at(fields_ + size_++, Field{key, value});
  }
  void remove(std::string_view key);
  void clear() { size_ = 0; }
  /// Replaces the fields with those of `object`, which is left as it is.
  void assign(const Value& object) { move_to_new_room(object.fields()); }
  void set_metadata(const Value& object) { metadata = arena_->copy(std::span<const Value>(&object, 1)).data(); }

  /// A record in `arena` with a list of fields of its own. The values and the metadata are still views of this one's.
  [[nodiscard]] Record shallow_copy(Arena& arena) const {
    Record copy(arena, time, object());
    copy.take_context_of(*this);
    return copy;
  }
  /// Takes all that `other` has beside its time and fields, as views.
  void take_context_of(const Record& other) {
    metadata = other.metadata;
    trail = other.trail;
    time_is_estimated = other.time_is_estimated;
  }
  /// Sets an event time that was parsed from the record, or came with it.
  void set_parsed_time(Instant parsed) {
    time = parsed;
    time_is_estimated = false;
  }
  /// A deep copy that points only into `arena`.
  [[nodiscard]] Record clone(Arena& arena) const;

  Instant time;
  /// An object that travels with the record but is not one of its fields, like Fluent Bit's metadata; or null.
  const Value* metadata = nullptr;
  /// The engine sets it when a source emits the record, unless the source has.
  const Trail* trail = nullptr;
  /// The record had no time of its own, so `time` is when it was read.
  bool time_is_estimated = false;

 private:
  void move_to_new_room(std::span<const Field> fields);

  Arena* arena_;
  Field* fields_ = nullptr;
  uint32_t size_ = 0;
  uint32_t capacity_ = 0;
};

/// An array with an object for each of `items`, whose fields `fill(item, record)` sets.
template <class Items, class Fill>
Value array_of_objects(const Items& items, Arena& arena, Fill fill) {
  std::vector<Value> values;
  for (const auto& item : items) {
    Record object(arena, {});
    fill(item, object);
    values.push_back(object.object());
  }
  return Value::array(arena.copy<Value>(values));
}

/// An array with a copy of each of `items`, or of what `text_of` gives for it.
template <class Items, class TextOf = std::identity>
Value array_of_texts(const Items& items, Arena& arena, TextOf text_of = {}) {
  std::vector<Value> values;
  for (const auto& item : items) values.push_back(Value::text(arena.copy(std::invoke(text_of, item))));
  return Value::array(arena.copy<Value>(values));
}

}  // namespace lagline
