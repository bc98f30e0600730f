#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/arena.h"
#include "formats/instant.h"

namespace lagline {

struct Field;

/// Arrays and objects nest at most this deep in anything that lagline reads, so that walking one may recurse.
constexpr int kMaxNesting = 128;

/// One JSON-like value. It owns nothing: text, items and fields are views, usually into a batch's arena.
class Value {
 public:
  enum class Kind : uint8_t {
    Null,
    Bool,
    Integer,
    Real,
    Numeral,  // a number kept as its digits, because an Integer or a Real would lose some
    Time,
    Text,  // bytes, usually UTF-8
    Array,
    Object,
  };

  constexpr Value() = default;
  static Value boolean(bool value) { return {Kind::Bool, value ? 1 : 0}; }
  static Value integer(int64_t value) { return {Kind::Integer, value}; }
  static Value count(uint64_t value) { return integer(static_cast<int64_t>(value)); }
  static Value real(double value) { return {Kind::Real, std::bit_cast<int64_t>(value)}; }
  static Value time(Instant value) { return {Kind::Time, epoch_nanos(value)}; }
  static Value numeral(std::string_view digits) { return {Kind::Numeral, digits.data(), digits.size()}; }
  static Value text(std::string_view text) { return {Kind::Text, text.data(), text.size()}; }
  static Value array(std::span<const Value> items) { return {Kind::Array, items.data(), items.size()}; }
  static Value object(std::span<const Field> fields);

  [[nodiscard]] Kind kind() const { return static_cast<Kind>(size_and_kind_); }
  [[nodiscard]] bool is_null() const { return kind() == Kind::Null; }
  [[nodiscard]] bool is_bool() const { return kind() == Kind::Bool; }
  [[nodiscard]] bool is_integer() const { return kind() == Kind::Integer; }
  [[nodiscard]] bool is_real() const { return kind() == Kind::Real; }
  [[nodiscard]] bool is_text() const { return kind() == Kind::Text; }
  [[nodiscard]] bool is_array() const { return kind() == Kind::Array; }
  [[nodiscard]] bool is_object() const { return kind() == Kind::Object; }

  // Each of these requires the matching kind; as_text() also reads a Numeral.
  [[nodiscard]] bool as_bool() const { return bits_ != 0; }
  [[nodiscard]] int64_t as_integer() const { return bits_; }
  [[nodiscard]] double as_real() const { return std::bit_cast<double>(bits_); }
  [[nodiscard]] Instant as_time() const { return instant_from_nanos(bits_); }
  [[nodiscard]] std::string_view as_text() const { return {data<char>(), size()}; }
  [[nodiscard]] std::span<const Value> items() const { return {data<Value>(), size()}; }
  [[nodiscard]] std::span<const Field> fields() const;

  /// The field named `key`, or null if there is none or this is not an object.
  [[nodiscard]] const Value* find(std::string_view key) const;

  /// A deep copy that points only into `arena`.
  [[nodiscard]] Value clone(Arena& arena) const;

  /// Same kind and same content, with fields in the same order.
  bool operator==(const Value& other) const;

 private:
  Value(Kind kind, int64_t bits) : bits_(bits), size_and_kind_(static_cast<uint8_t>(kind)) {}
  Value(Kind kind, const void* start, size_t size)
      : bits_(std::bit_cast<int64_t>(start)), size_and_kind_(size << 8 | static_cast<uint8_t>(kind)) {}

  [[nodiscard]] size_t size() const { return size_and_kind_ >> 8; }

  template <class Element>
  [[nodiscard]] const Element* data() const {
    return std::bit_cast<const Element*>(bits_);
  }

  // Two plain words stay in registers. A union goes through memory, and the load stalls on the stores before it.
  int64_t bits_ = 0;
  uint64_t size_and_kind_ = 0;
};

struct Field {
  std::string_view key;
  Value value;

  /// Keys of one length mostly differ in their first letter, which avoids a call to memcmp.
  [[nodiscard]] bool has_key(std::string_view wanted) const {
    return key.size() == wanted.size() && (key.empty() || key[0] == wanted[0]) && key == wanted;
  }
  bool operator==(const Field&) const = default;
};

inline Value Value::object(std::span<const Field> fields) { return {Kind::Object, fields.data(), fields.size()}; }
inline std::span<const Field> Value::fields() const { return {data<Field>(), size()}; }

inline const Value* Value::find(std::string_view key) const {
  if (!is_object()) return nullptr;
  for (const Field& field : fields()) {
    if (field.has_key(key)) return &field.value;
  }
  return nullptr;
}

/// The field named `key`, or a null value, so that calls can nest.
inline Value member(const Value& object, std::string_view key) {
  const Value* value = object.find(key);
  return value != nullptr ? *value : Value();
}

inline Value integer_or_null(std::optional<int64_t> number) { return number ? Value::integer(*number) : Value(); }

/// Appends a value as fluentd turns it into text: null as nothing, and containers as {"a"=>[1, nil]}.
void append_text(std::string& out, const Value& value);
std::string to_text(const Value& value);

}  // namespace lagline
