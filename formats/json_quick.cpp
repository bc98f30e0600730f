#include "formats/json_quick.h"

#include <simdjson.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "formats/short_copy.h"

namespace lagline {
namespace {

// simdjson's buffers are several times a document's size, and stay. This also keeps its member counts exact.
constexpr size_t kLargestQuickDocument = 256 << 10;

// Among so many, searching is quicker than allocating a table.
constexpr size_t kFewFields = 64;

/// Whether two of the keys may be equal. Almost always they differ in length or at an end, which is quick to see.
bool may_repeat_a_key(std::span<const Field> fields) {
  uint64_t seen = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string_view key = fields[i].key;
    const uint64_t bit = uint64_t{1} << (key.empty() ? 0 : (key.size() * 7 + key.front() * 3 + key.back()) % 64);
    const auto same_key = [&](const Field& earlier) { return earlier.key == key; };
    if ((seen & bit) != 0 && (i > kFewFields || std::ranges::any_of(fields.first(i), same_key))) return true;
    seen |= bit;
  }
  return false;
}

/// Copies simdjson's tree into an arena.
class Copier {
 public:
  // Strings only shrink as their escapes are read, so together they fit in the size of the text.
  Copier(std::string_view text, Arena& arena)
      : text_(text), arena_(arena), strings_(arena.allocate<char>(text.size())) {}

  bool copy(simdjson::dom::element element, Value& value, int depth) {
    using Type = simdjson::dom::element_type;
    switch (element.type()) {
      case Type::STRING: value = Value::text(keep(element.get_string().value_unsafe())); return true;
      case Type::INT64: value = Value::integer(element.get_int64().value_unsafe()); return true;
      case Type::BOOL: value = Value::boolean(element.get_bool().value_unsafe()); return true;
      case Type::NULL_VALUE: value = {}; return true;
      case Type::DOUBLE:
        value = Value::real(element.get_double().value_unsafe());
        // A number too small for a double has become 0 here.
        return value.as_real() != 0 || (text_.find("e-") == text_.npos && text_.find("E-") == text_.npos);
      case Type::OBJECT:
        return depth < kMaxNesting && copy_object(element.get_object().value_unsafe(), value, depth + 1);
      case Type::ARRAY: return depth < kMaxNesting && copy_array(element.get_array().value_unsafe(), value, depth + 1);
      default: return false;
    }
  }

 private:
  bool copy_object(simdjson::dom::object object, Value& value, int depth) {
    const std::span<Field> fields(arena_.allocate<Field>(object.size()), object.size());
    Field* field = fields.data();
    for (const auto [key, member] : object) {
      field->key = keep(key);
      if (!copy(member, field++->value, depth)) return false;
    }
    value = object_of(fields);
    return true;
  }

  bool copy_array(simdjson::dom::array array, Value& value, int depth) {
    auto* item = arena_.allocate<Value>(array.size());
    value = Value::array({item, array.size()});
    for (const simdjson::dom::element member : array) {
      if (!copy(member, *item++, depth)) return false;
    }
    return true;
  }

  std::string_view keep(std::string_view text) {
    return {std::exchange(strings_, copy_short(strings_, text)), text.size()};
  }

  std::string_view text_;
  Arena& arena_;
  char* strings_;
};

}  // namespace

struct QuickJsonReader::State {
  simdjson::dom::parser parser;
  std::string padded;
};

QuickJsonReader::QuickJsonReader() : state_(std::make_unique<State>()) {}
QuickJsonReader::~QuickJsonReader() = default;

bool QuickJsonReader::read(std::string_view text, Arena& arena, Value& value) {
  if (text.size() > kLargestQuickDocument) return false;
  std::string& padded = state_->padded;
  if (padded.size() < text.size() + simdjson::SIMDJSON_PADDING) padded.resize(text.size() + simdjson::SIMDJSON_PADDING);
  text.copy(padded.data(), text.size());
  simdjson::dom::element root;
  return state_->parser.parse(padded.data(), text.size(), false).get(root) == simdjson::SUCCESS &&
         Copier(text, arena).copy(root, value, 0);
}

Value object_of(std::span<Field> fields) {
  if (!may_repeat_a_key(fields)) return Value::object(fields);
  if (fields.size() <= kFewFields) {
    auto end = fields.begin();
    for (const Field field : fields) {
      const auto place = std::find_if(fields.begin(), end, [&](const Field& kept) { return kept.has_key(field.key); });
      end += place == end ? 1 : 0;
      *place = field;
    }
    return Value::object({fields.begin(), end});
  }
  std::unordered_map<std::string_view, size_t> place_of;
  for (const Field field : fields) fields[place_of.try_emplace(field.key, place_of.size()).first->second] = field;
  return Value::object(fields.first(place_of.size()));
}

}  // namespace lagline
