#include "formats/packed.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {
namespace {

// Stored: add to the end, and never renumber.
enum Code : uint8_t { kNull, kFalse, kTrue, kInteger, kReal, kNumeral, kTime, kText, kArray, kObject };

// Filters can wrap a value that was read at the limit, so what is stored may be somewhat deeper.
constexpr int kMaxStoredNesting = 4 * kMaxNesting;

void put_code(ByteWriter& out, Code code) { out.fixed<uint8_t>(code); }

template <class Member, class PackMember>
void pack_container(ByteWriter& out, Code code, std::span<const Member> members, PackMember pack_member) {
  put_code(out, code);
  const size_t size_offset = out.size();
  out.fixed<uint32_t>(0);
  out.varint(members.size());
  for (const Member& member : members) pack_member(member);
  out.overwrite(size_offset, static_cast<uint32_t>(out.size() - size_offset - sizeof(uint32_t)));
}

void skip(ByteReader& in) {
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
  return std::ranges::any_of(keys_, [&](const std::string& wanted) { return equal_ignoring_case(wanted, key); });
}

void pack(ByteWriter& out, const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Null: return put_code(out, kNull);
    case Value::Kind::Bool: return put_code(out, value.as_bool() ? kTrue : kFalse);
    case Value::Kind::Integer: put_code(out, kInteger); return out.signed_varint(value.as_integer());
    case Value::Kind::Real: put_code(out, kReal); return out.fixed(value.as_real());
    case Value::Kind::Numeral: put_code(out, kNumeral); return out.text(value.as_text());
    case Value::Kind::Time: put_code(out, kTime); return out.signed_varint(epoch_nanos(value.as_time()));
    case Value::Kind::Text: put_code(out, kText); return out.text(value.as_text());
    case Value::Kind::Array:
      return pack_container(out, kArray, value.items(), [&](const Value& item) { pack(out, item); });
    case Value::Kind::Object:
      return pack_container(out, kObject, value.fields(), [&](const Field& field) {
        out.text(field.key);
        pack(out, field.value);
      });
  }
}

Value unpack(ByteReader& in, Arena& arena) { return unpack_nested(in, nullptr, arena, 0); }

Value unpack_selected(ByteReader& in, const FieldSelection& selection, Arena& arena) {
  return unpack_nested(in, &selection, arena, 0);
}

}  // namespace lagline
