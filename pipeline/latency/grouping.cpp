#include "pipeline/latency/grouping.h"

#include "formats/json.h"
#include "formats/numeral.h"
#include "formats/packed.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kLongestValue = 256;

}  // namespace

Grouping::Grouping(std::vector<FieldPath> fields, size_t most_groups)
    : fields_(std::move(fields)), most_groups_(most_groups) {
  for (size_t i = 0; i < fields_.size(); ++i) pack(key_, Value::text(kOverflowValue));
  overflow_key_ = key_.str();
}

std::string_view Grouping::key_of(const Value& record) {
  key_.clear();
  for (const FieldPath& field : fields_) {
    const Value* value = field.find(record);
    if (value == nullptr) {
      pack(key_, Value());
    } else if (value->is_text()) {
      pack(key_, Value::text(utf8_prefix(value->as_text(), kLongestValue)));
    } else if (value->is_array() || value->is_object() || approximated(*value).kind() == Value::Kind::Numeral) {
      pack(key_, Value::text(utf8_prefix(to_json(*value), kLongestValue)));
    } else {
      pack(key_, approximated(*value));
    }
  }
  return key_.view();
}

Value Grouping::values_of(std::string_view key, Arena& arena) const {
  Record group(arena, {});
  if (key.empty()) return group.object();
  ByteReader in(key);
  for (const FieldPath& field : fields_) group.append(field.text(), unpack(in, arena));
  return group.object();
}

std::string Grouping::json_of(std::string_view key) const {
  Arena scratch;
  return to_json(values_of(key, scratch));
}

}  // namespace lagline
