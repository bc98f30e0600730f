#include "pipeline/sql/values/restoring.h"

#include <algorithm>

#include "pipeline/sql/values/exact.h"

namespace lagline::sql {

bool is_of_type(const Value& value, const Type& type) {
  if (value.is_null()) return true;
  if (type.kind == Type::Record)
    return value.is_array() && std::ranges::equal(value.items(), *type.fields, is_of_type, {}, &Column::type);
  if (type.kind == Type::Boolean) return value.is_bool();
  if (type.is_string() || type.is_binary()) return value.is_text();
  if (type.is_approximate()) return value.is_real();
  if (type.is_wide() && value.kind() == Value::Kind::Numeral) return Exact::parse(value.as_text()).has_value();
  if (type.is_datetime()) return value.is_integer() && is_time(value.as_integer());
  return value.is_integer() && type.kind != Type::Null;
}

bool are_of_types(std::span<const Value> values, std::span<const Type> types) {
  return std::ranges::equal(values, types, is_of_type);
}

int64_t restore_time(ByteReader& in) { return in.signed_within(-kFarthestTime, kFarthestTime); }

int64_t restore_bound(ByteReader& in) {
  const int64_t bound = in.signed_varint();
  if (!is_time(bound) && bound != INT64_MIN && bound != INT64_MAX) ByteReader::malformed();
  return bound;
}

}  // namespace lagline::sql
