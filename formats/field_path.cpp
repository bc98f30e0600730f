#include "formats/field_path.h"

#include <algorithm>

#include "formats/error.h"
#include "formats/short_copy.h"
#include "formats/text.h"

namespace lagline {
namespace {

using Step = FieldPath::Step;

Step take_dotted_step(std::string_view& rest, std::string_view path) {
  const std::string_view key = rest.substr(1, rest.find_first_of(".[", 1) - 1);
  if (key.empty()) fail("the path {} has a dot with no name after it", path);
  if (std::ranges::any_of(key, is_space)) fail("the path {} has a blank in a name; write ['{}']", path, key);
  rest.remove_prefix(1 + key.size());
  return std::string(key);
}

Step take_bracketed_step(std::string_view& rest, std::string_view path) {
  const bool quoted = rest.starts_with("['") || rest.starts_with("[\"");
  const size_t close = quoted ? rest.find(std::string{rest[1], ']'}, 2) : rest.find(']');
  if (close == std::string_view::npos) fail("the path {} has a [ that is not closed", path);
  const std::string_view inside = quoted ? rest.substr(2, close - 2) : rest.substr(1, close - 1);
  rest.remove_prefix(close + (quoted ? 2 : 1));
  if (quoted) return std::string(inside);
  const auto index = parse_integer(inside);
  if (!index) fail("the path {} has [{}], which is neither an index nor a quoted name", path, inside);
  return *index;
}

const Value* descend(const Value& parent, const Step& step) {
  if (const auto* key = std::get_if<std::string>(&step)) {
    for (const Field& field : parent.is_object() ? parent.fields() : std::span<const Field>()) {
      if (equal_short(field.key, *key)) return &field.value;
    }
    return nullptr;
  }
  if (!parent.is_array()) return nullptr;
  const auto size = static_cast<int64_t>(parent.items().size());
  const int64_t index = std::get<int64_t>(step);
  return index < -size || index >= size ? nullptr : &parent.items()[index < 0 ? index + size : index];
}

Value& value_of(Value& item) { return item; }
Value& value_of(Field& field) { return field.value; }

Value without(const Value& parent, std::span<const Step> steps, Arena& arena);

template <class Member>
std::span<Member> members_without(std::span<Member> copy, size_t index, std::span<const Step> steps, Arena& arena) {
  if (steps.size() > 1) {
    value_of(copy[index]) = without(value_of(copy[index]), steps.subspan(1), arena);
    return copy;
  }
  std::move(copy.begin() + index + 1, copy.end(), copy.begin() + index);
  return copy.first(copy.size() - 1);
}

/// A copy of `parent` that lacks the value at `steps`, which must exist.
Value without(const Value& parent, std::span<const Step> steps, Arena& arena) {
  const Value* child = descend(parent, steps.front());
  if (parent.is_array()) {
    return Value::array(members_without(arena.copy(parent.items()), child - parent.items().data(), steps, arena));
  }
  const auto fields = parent.fields();
  const auto field = std::ranges::find_if(fields, [&](const Field& each) { return &each.value == child; });
  return Value::object(members_without(arena.copy(fields), field - fields.begin(), steps, arena));
}

}  // namespace

FieldPath::FieldPath(std::string_view text) : text_(text) {
  if (!text.starts_with("$.") && !text.starts_with("$[")) {
    steps_.emplace_back(text_);
    return;
  }
  for (std::string_view rest = text.substr(1); !rest.empty();) {
    if (rest[0] != '.' && rest[0] != '[') fail("the path {} needs . or [ before {}", text, rest);
    steps_.push_back(rest[0] == '.' ? take_dotted_step(rest, text) : take_bracketed_step(rest, text));
  }
}

FieldPath FieldPath::literal(std::string_view key) {
  FieldPath path;
  path.text_ = key;
  path.steps_.emplace_back(path.text_);
  return path;
}

std::string_view FieldPath::root_key() const {
  const auto* key = std::get_if<std::string>(&steps_.front());
  return key != nullptr ? std::string_view(*key) : std::string_view();
}

const Value* FieldPath::find(const Value& root) const {
  const Value* value = descend(root, steps_.front());
  for (size_t i = 1; value != nullptr && i < steps_.size(); ++i) value = descend(*value, steps_[i]);
  return value;
}

void FieldPath::remove(Record& record) const {
  if (find(record) == nullptr) return;
  if (steps_.size() == 1) return record.remove(root_key());
  record.set(root_key(), without(*record.find(root_key()), std::span(steps_).subspan(1), record.arena()));
}

}  // namespace lagline
