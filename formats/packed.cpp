#include "formats/packed.h"

#include <algorithm>

#include "formats/short_copy.h"

namespace lagline {
namespace {

using enum PackedKind;

// Filters can wrap a value that was read at the limit, so what is stored may be somewhat deeper.
constexpr int kMaxStoredNesting = 4 * kMaxNesting;

// The most that a kind, a number or a size, and a key's size take together.
constexpr size_t kRoomForNumbers = 32;

// Values are written through a bare pointer, which the compiler can keep in a
// register. Each function returns the end of what it wrote, or null if that would pass `limit`.

[[gnu::always_inline]] inline char* put_text(char* out, std::string_view text) {
  return copy_short(put_varint(out, text.size()), text);
}

template <class Number>
char* put_fixed(char* out, Number number) {
  return static_cast<char*>(std::memcpy(out, &number, sizeof number)) + sizeof number;
}

bool has_room(const char* out, const char* limit, size_t text_size) {
  return static_cast<size_t>(limit - out) >= kRoomForNumbers + text_size;
}

char* put_value(char* out, const char* limit, const Value& value);

char* put_items(char* out, const char* limit, std::span<const Value> items) {
  out = put_varint(out, items.size());
  for (const Value& item : items) {
    if (out = put_value(out, limit, item); out == nullptr) break;
  }
  return out;
}

char* put_fields(char* out, const char* limit, std::span<const Field> fields) {
  out = put_varint(out, fields.size());
  for (const auto& [key, value] : fields) {
    if (!has_room(out, limit, key.size() + (value.is_text() ? value.as_text().size() : 0))) return nullptr;
    out = put_text(out, key);
    out = value.is_text() ? put_text(put_fixed(out, Text), value.as_text()) : put_value(out, limit, value);
    if (out == nullptr) break;
  }
  return out;
}

char* put_container(char* out, const char* limit, const Value& value) {
  char* const body = out + sizeof(uint32_t);
  char* const end = value.is_array() ? put_items(body, limit, value.items()) : put_fields(body, limit, value.fields());
  if (end != nullptr) put_fixed(out, static_cast<uint32_t>(end - body));
  return end;
}

char* put_value(char* out, const char* limit, const Value& value) {
  const bool has_text = value.is_text() || value.kind() == Value::Kind::Numeral;
  if (!has_room(out, limit, has_text ? value.as_text().size() : 0)) return nullptr;
  switch (value.kind()) {
    case Value::Kind::Null: break;
    case Value::Kind::Bool: return put_fixed(out, value.as_bool() ? True : False);
    case Value::Kind::Integer: return put_varint(put_fixed(out, Integer), zigzag(value.as_integer()));
    case Value::Kind::Real: return put_fixed(put_fixed(out, Real), value.as_real());
    case Value::Kind::Numeral: return put_text(put_fixed(out, Numeral), value.as_text());
    case Value::Kind::Time: return put_varint(put_fixed(out, Time), zigzag(epoch_nanos(value.as_time())));
    case Value::Kind::Text: return put_text(put_fixed(out, Text), value.as_text());
    case Value::Kind::Array: return put_container(put_fixed(out, Array), limit, value);
    case Value::Kind::Object: return put_container(put_fixed(out, Object), limit, value);
  }
  return put_fixed(out, Null);
}

[[gnu::always_inline]] inline void skip(ByteReader& in) {
  const auto code = in.fixed<PackedKind>();
  if (code == Text) [[likely]] {
    in.text();
    return;
  }
  switch (code) {
    case Null:
    case False:
    case True: break;
    case Integer:
    case Time: in.varint(); break;
    case Real: in.raw(sizeof(double)); break;
    case Numeral: in.text(); break;
    case Array:
    case Object: in.raw(in.fixed<uint32_t>()); break;
    default: ByteReader::malformed();
  }
}

Value unpack_nested(ByteReader& in, Arena& arena, int depth);

[[gnu::always_inline]] inline Value unpack_member(ByteReader& in, Arena& arena, int depth) {
  if (in.rest().starts_with(static_cast<char>(Text))) {
    in.fixed<uint8_t>();
    return Value::text(in.text());
  }
  // A copy, so that the caller's reader can stay in registers.
  ByteReader copy = in;
  const Value value = unpack_nested(copy, arena, depth + 1);
  in = copy;
  return value;
}

Value unpack_array(ByteReader body, Arena& arena, int depth) {
  const size_t count = body.count();
  auto* items = arena.allocate<Value>(count);
  for (size_t i = 0; i < count; ++i) std::construct_at(items + i, unpack_member(body, arena, depth));
  return Value::array({items, count});
}

Value unpack_object(ByteReader body, Arena& arena, int depth) {
  const size_t count = body.count();
  auto* fields = arena.allocate<Field>(count);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = body.text();
    std::construct_at(fields + i, Field{key, unpack_member(body, arena, depth)});
  }
  return Value::object({fields, count});
}

Value unpack_nested(ByteReader& in, Arena& arena, int depth) {
  if (depth > kMaxStoredNesting) ByteReader::malformed();
  switch (in.fixed<PackedKind>()) {
    case Null: return {};
    case False: return Value::boolean(false);
    case True: return Value::boolean(true);
    case Integer: return Value::integer(in.signed_varint());
    case Real: return Value::real(in.fixed<double>());
    case Numeral: return Value::numeral(in.text());
    case Time: return Value::time(instant_from_nanos(in.signed_varint()));
    case Text: return Value::text(in.text());
    case Array: return unpack_array(ByteReader(in.raw(in.fixed<uint32_t>())), arena, depth);
    case Object: return unpack_object(ByteReader(in.raw(in.fixed<uint32_t>())), arena, depth);
    default: ByteReader::malformed();
  }
}

}  // namespace

void pack(ByteWriter& out, const Value& value) {
  out.write_into_room([&](char* start, const char* limit) { return put_value(start, limit, value); });
}

Value unpack(ByteReader& in, Arena& arena) { return unpack_nested(in, arena, 0); }

Record unpack_record(ByteReader& in, Instant time, Arena& arena) {
  const Value fields = unpack(in, arena);
  if (!fields.is_object()) ByteReader::malformed();
  Record record(arena, time, fields);
  record.metadata = unpack_metadata(in, arena);
  return record;
}

const Value* unpack_metadata(ByteReader& in, Arena& arena) {
  if (in.at_end()) return nullptr;
  const Value metadata = unpack(in, arena);
  if (!metadata.is_object()) ByteReader::malformed();
  return std::construct_at(arena.allocate<Value>(1), metadata);
}

Value unpack_selected(ByteReader& in, const FieldSelection& selection, Arena& arena) {
  if (selection.is_all() || !in.rest().starts_with(static_cast<char>(Object))) return unpack(in, arena);
  in.fixed<uint8_t>();
  ByteReader body(in.raw(in.fixed<uint32_t>()));
  size_t room = selection.size();
  auto* fields = arena.allocate<Field>(room);
  size_t kept = 0;
  // Other spellings matter only in the absence of the exact one, so the last exact one ends the search.
  for (size_t left = body.count(), unfound = selection.size(); left > 0 && unfound > 0; --left) {
    const std::string_view key = body.text();
    const FieldSelection::Match match = selection.match(key);
    if (match == FieldSelection::Match::None) {
      skip(body);
      continue;
    }
    if (kept == room) fields = std::uninitialized_copy_n(fields, kept, arena.allocate<Field>(room += left)) - kept;
    std::construct_at(fields + kept++, Field{key, unpack_member(body, arena, 0)});
    if (match == FieldSelection::Match::Exact) --unfound;
  }
  return Value::object({fields, kept});
}

}  // namespace lagline
