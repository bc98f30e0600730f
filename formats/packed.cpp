#include "formats/packed.h"

#include <algorithm>

#include "formats/short_copy.h"
#include "formats/text.h"

namespace lagline {
namespace {

// Stored: add to the end, and never renumber.
enum Code : uint8_t { kNull, kFalse, kTrue, kInteger, kReal, kNumeral, kTime, kText, kArray, kObject };

// Filters can wrap a value that was read at the limit, so what is stored may be somewhat deeper.
constexpr int kMaxStoredNesting = 4 * kMaxNesting;

constexpr size_t kLongestVarint = 10;

size_t room_for_members(const Value& container);

/// At least the size of a value's stored form.
inline size_t room_for(const Value& value) {
  const bool has_text = value.is_text() || value.kind() == Value::Kind::Numeral;
  const size_t content = value.is_array() || value.is_object() ? room_for_members(value)
                         : has_text                            ? value.as_text().size()
                                                               : 0;
  return 1 + sizeof(uint32_t) + kLongestVarint + content;
}

size_t room_for_members(const Value& container) {
  size_t room = 0;
  if (container.is_array()) {
    for (const Value& item : container.items()) room += room_for(item);
  } else {
    for (const Field& field : container.fields()) room += kLongestVarint + field.key.size() + room_for(field.value);
  }
  return room;
}

// Every stored record passes through here. With its room known, it is written through a bare pointer, which the
// compiler can keep in a register. Each function returns the end of what it wrote.

char* put_varint(char* out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out = static_cast<char>(number);
  return out + 1;
}

char* put_signed(char* out, int64_t number) {
  return put_varint(out, (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63));
}

[[gnu::always_inline]] inline char* put_text(char* out, std::string_view text) {
  return copy_short(put_varint(out, text.size()), text);
}

template <class Number>
char* put_fixed(char* out, Number number) {
  return static_cast<char*>(std::memcpy(out, &number, sizeof number)) + sizeof number;
}

char* put_value(char* out, const Value& value);

char* put_container(char* out, const Value& value) {
  char* const body = out + sizeof(uint32_t);
  char* end = put_varint(body, value.is_array() ? value.items().size() : value.fields().size());
  if (value.is_array()) {
    for (const Value& item : value.items()) end = put_value(end, item);
  } else {
    for (const auto& [key, member] : value.fields()) {
      end = put_text(end, key);
      end = member.is_text() ? put_text(put_fixed(end, kText), member.as_text()) : put_value(end, member);
    }
  }
  put_fixed(out, static_cast<uint32_t>(end - body));
  return end;
}

char* put_value(char* out, const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Null: break;
    case Value::Kind::Bool: return put_fixed(out, value.as_bool() ? kTrue : kFalse);
    case Value::Kind::Integer: return put_signed(put_fixed(out, kInteger), value.as_integer());
    case Value::Kind::Real: return put_fixed(put_fixed(out, kReal), value.as_real());
    case Value::Kind::Numeral: return put_text(put_fixed(out, kNumeral), value.as_text());
    case Value::Kind::Time: return put_signed(put_fixed(out, kTime), epoch_nanos(value.as_time()));
    case Value::Kind::Text: return put_text(put_fixed(out, kText), value.as_text());
    case Value::Kind::Array: return put_container(put_fixed(out, kArray), value);
    case Value::Kind::Object: return put_container(put_fixed(out, kObject), value);
  }
  return put_fixed(out, kNull);
}

[[gnu::always_inline]] inline void skip(ByteReader& in) {
  switch (in.fixed<uint8_t>()) {
    case kNull:
    case kFalse:
    case kTrue: break;
    case kInteger:
    case kTime: in.varint(); break;
    case kReal: in.raw(sizeof(double)); break;
    case kNumeral:
    case kText: in.text(); break;
    case kArray:
    case kObject: in.raw(in.fixed<uint32_t>()); break;
    default: ByteReader::malformed();
  }
}

Value unpack_nested(ByteReader& in, const FieldSelection* selection, Arena& arena, int depth);

Value unpack_array(ByteReader body, Arena& arena, int depth) {
  const size_t count = body.count();
  auto* items = arena.allocate<Value>(count);
  for (size_t i = 0; i < count; ++i) std::construct_at(items + i, unpack_nested(body, nullptr, arena, depth + 1));
  return Value::array({items, count});
}

Value unpack_object(ByteReader body, const FieldSelection* selection, Arena& arena, int depth) {
  const size_t count = body.count();
  auto* fields = arena.allocate<Field>(count);
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = body.text();
    if (selection == nullptr || selection->has(key)) {
      std::construct_at(fields + kept++, Field{key, unpack_nested(body, nullptr, arena, depth + 1)});
    } else {
      skip(body);
    }
  }
  return Value::object({fields, kept});
}

Value unpack_nested(ByteReader& in, const FieldSelection* selection, Arena& arena, int depth) {
  if (depth > kMaxStoredNesting) ByteReader::malformed();
  switch (in.fixed<uint8_t>()) {
    case kNull: return {};
    case kFalse: return Value::boolean(false);
    case kTrue: return Value::boolean(true);
    case kInteger: return Value::integer(in.signed_varint());
    case kReal: return Value::real(in.fixed<double>());
    case kNumeral: return Value::numeral(in.text());
    case kTime: return Value::time(instant_from_nanos(in.signed_varint()));
    case kText: return Value::text(in.text());
    case kArray: return unpack_array(ByteReader(in.raw(in.fixed<uint32_t>())), arena, depth);
    case kObject: return unpack_object(ByteReader(in.raw(in.fixed<uint32_t>())), selection, arena, depth);
    default: ByteReader::malformed();
  }
}

}  // namespace

FieldSelection FieldSelection::all() {
  FieldSelection selection;
  selection.all_ = true;
  return selection;
}

void FieldSelection::add(std::string_view key) {
  lengths_ |= length_bit(key);
  if (!has_name(key)) keys_.emplace_back(key);
}

bool FieldSelection::has_name(std::string_view key) const {
  return std::ranges::any_of(keys_, [&](const std::string& wanted) {
    return wanted.size() == key.size() && equal_ignoring_case(wanted, key);
  });
}

void pack(ByteWriter& out, const Value& value) {
  out.write_at_most(room_for(value), [&](char* start) { return put_value(start, value); });
}

Value unpack(ByteReader& in, Arena& arena) { return unpack_nested(in, nullptr, arena, 0); }

Value unpack_selected(ByteReader& in, const FieldSelection& selection, Arena& arena) {
  return unpack_nested(in, &selection, arena, 0);
}

}  // namespace lagline
