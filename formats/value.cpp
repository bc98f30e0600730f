#include "formats/value.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

void append_inspected(std::string& out, const Value& value) {
  if (value.is_null()) {
    out += "nil";
  } else if (value.is_text()) {
    append_json(out, value);
  } else {
    append_text(out, value);
  }
}

}  // namespace

Value Value::clone(Arena& arena) const {
  switch (kind()) {
    case Kind::Numeral: return numeral(arena.copy(as_text()));
    case Kind::Text: return text(arena.copy(as_text()));
    case Kind::Array: {
      const std::span<Value> copy = arena.copy(items());
      for (Value& item : copy) item = item.clone(arena);
      return array(copy);
    }
    case Kind::Object: {
      const std::span<Field> copy = arena.copy(fields());
      for (Field& field : copy) field = {arena.copy(field.key), field.value.clone(arena)};
      return object(copy);
    }
    default: return *this;
  }
}

bool Value::operator==(const Value& other) const {
  if (kind() != other.kind()) return false;
  switch (kind()) {
    case Kind::Numeral:
    case Kind::Text: return as_text() == other.as_text();
    case Kind::Array: return std::ranges::equal(items(), other.items());
    case Kind::Object: return std::ranges::equal(fields(), other.fields());
    default: return bits_ == other.bits_;
  }
}

void append_text(std::string& out, const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Null: break;
    case Value::Kind::Real: append_real(out, value.as_real()); break;
    case Value::Kind::Text: out += value.as_text(); break;
    case Value::Kind::Array:
      out += '[';
      for (const Value& item : value.items()) {
        if (&item != value.items().data()) out += ", ";
        append_inspected(out, item);
      }
      out += ']';
      break;
    case Value::Kind::Object:
      out += '{';
      for (const Field& field : value.fields()) {
        if (&field != value.fields().data()) out += ", ";
        append_inspected(out, Value::text(field.key));
        out += "=>";
        append_inspected(out, field.value);
      }
      out += '}';
      break;
    default: append_json(out, value);
  }
}

std::string to_text(const Value& value) {
  std::string out;
  append_text(out, value);
  return out;
}

}  // namespace lagline
