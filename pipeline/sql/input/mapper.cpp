#include "pipeline/sql/input/mapper.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/numeral.h"
#include "formats/short_copy.h"
#include "formats/text.h"
#include "pipeline/sql/values/casts.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {
namespace {

constexpr uint32_t kMaxInputs = 64;

[[noreturn]] void refuse(const Value& json, const Type& type, std::string_view why = {}) {
  fail_row(kCoercionError, "{} is not a valid {}{}", printable(to_json(json)), type.to_string(), why);
}

Value coerce_number(const Value& json, const Type& type, Arena& arena) {
  if (json.is_integer() && type.is_integer()) return fit(json.as_integer(), type);
  if (json.is_bool() || json.is_integer())
    return cast_value(Value::integer(json.as_integer()), Type::BigInt, type, arena);
  if (json.is_real() && type.is_approximate()) return fit_approximate(json.as_real(), type);
  if (json.is_array() || json.is_object()) refuse(json, type);
  const std::string text = to_text(json);
  if (type.is_approximate()) return cast_value(Value::text(text), Type::varchar(), type, arena);
  const std::optional<Exact> number = Exact::parse(trim(text));
  if (!number) refuse(json, type);
  if (type.is_integer() && number->has_fraction()) refuse(json, type, ", which holds no fraction");
  return number->as(type);
}

Value coerce_binary(const Value& json, const Type& type, Arena& arena) {
  std::optional<std::string> bytes;
  if (json.is_bool()) bytes = std::string(1, json.as_bool() ? '\1' : '\0');
  const std::string_view text = json.is_text() ? json.as_text() : "";
  if (text.size() >= 3 && ascii_upper(text[0]) == 'X' && text[1] == '\'' && text.back() == '\'')
    bytes = parse_hex(text.substr(2, text.size() - 3));
  if (!bytes) refuse(json, type, ", which is written X'0AFF'");
  return cast_value(Value::text(arena.copy(*bytes)), {Type::Varbinary, kLongestString}, type, arena);
}

const Value* find_in_any_case(const Value& record, std::string_view name) {
  if (!record.is_object()) return nullptr;
  for (const Field& field : record.fields()) {
    if (equal_short(field.key, name)) return &field.value;
  }
  const auto found =
      std::ranges::find_if(record.fields(), [&](const Field& field) { return equal_ignoring_case(field.key, name); });
  return found == record.fields().end() ? nullptr : &found->value;
}

[[gnu::noinline]] Value value_for(const Column& column, const Value* json, Arena& arena) {
  Value value;
  try {
    if (json != nullptr) value = coerce(*json, column.type, arena);
  } catch (const RowError& error) {
    fail_row(kCoercionError, "column {}: {}", spell(column.name), error.message);
  }
  if (column.not_null && value.is_null()) fail_row(kNotNullError, "{} cannot be NULL", spell(column.name));
  return value;
}

/// Where `[0:]` or `[*]` stands in a path, and its size.
std::pair<size_t, size_t> find_expansion(std::string_view path) {
  const size_t slice = path.find("[0:]");
  const size_t star = path.find("[*]");
  return slice < star ? std::pair(slice, size_t{4}) : std::pair(star, size_t{3});
}

}  // namespace

Value coerce(const Value& json, const Type& type, Arena& arena) {
  if (json.is_null()) return json;
  const bool is_container = json.is_array() || json.is_object();
  if (type.is_string()) {
    const Value text = json.is_text() ? json : Value::text(arena.copy(is_container ? to_json(json) : to_text(json)));
    return cast_value(text, type, type, arena);
  }
  if (type.is_number()) return coerce_number(json, type, arena);
  if (type.is_binary()) return coerce_binary(json, type, arena);
  if (type.kind == Type::Boolean && !is_container) {
    if (json.is_text()) return Value::boolean(equal_ignoring_case(json.as_text(), "true"));
    const Value number = approximated(json);
    return Value::boolean(number.is_real() ? number.as_real() != 0 : number.as_integer() != 0);
  }
  if (json.kind() == Value::Kind::Time)
    return cast_value(Value::integer(epoch_millis(json.as_time())), Type::Timestamp, type, arena);
  if (!json.is_text())
    refuse(json, type, json.is_integer() ? "; read an epoch time as BIGINT, and use TO_TIMESTAMP" : "");
  return cast_value(json, Type::varchar(), type, arena);
}

Mapper::Mapper(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (const Column& column : columns_) sources_.push_back(located_at(column.at, [&] { return source_for(column); }));
}

Mapper::Source Mapper::source_for(const Column& column) {
  const std::string& path = column.path;
  if (path.empty()) return {Source::NamedField, FieldPath::literal(column.name)};
  const auto [bracket, size] = find_expansion(path);
  const std::string outer = path.substr(0, bracket);
  if (bracket == std::string::npos || bracket + size == path.size()) {
    return {Source::Record, outer == "$" ? std::nullopt : std::optional(FieldPath(outer))};
  }
  const std::string inner = "$" + path.substr(bracket + size);
  if (inner[1] != '.' && inner[1] != '[')
    fail("the path {} needs a dot after its {}", printable(path), path.substr(bracket, size));
  if (outer == "$") return source_for({.path = inner});  // the elements of a top-level array come as records
  if (expanded_ && expanded_->steps() != FieldPath(outer).steps()) {
    fail("only one array can be expanded into rows, and {} is already", expanded_->text());
  }
  expanded_.emplace(outer);
  const auto [second, second_size] = find_expansion(inner);
  if (second != std::string::npos && second + second_size != inner.size())
    fail("an array within an array cannot be expanded into rows");
  return {Source::Element, second == 1 ? std::nullopt : std::optional(FieldPath(inner.substr(0, second)))};
}

void Mapper::select_fields(FieldSelection& selection) const {
  if (expanded_) selection.add(expanded_->root_key());
  for (const Source& source : sources_) {
    if (source.from == Source::Element) continue;
    if (source.path) {
      selection.add(source.path->root_key());
    } else {
      selection = FieldSelection::all();
    }
  }
}

std::span<const Value> Mapper::elements_of(const Value& record) const {
  const Value* array = expanded_ ? expanded_->find(record) : nullptr;
  return array == nullptr ? std::span<const Value>() : array->is_array() ? array->items() : std::span(array, 1);
}

const Value* Mapper::find(const Source& source, const Value& record, size_t row) const {
  const std::span<const Value> roots = source.from == Source::Element ? elements_of(record) : std::span(&record, 1);
  const size_t place = source.from == Source::Element ? row : 0;
  return place >= roots.size() ? nullptr : source.path ? source.path->find(roots[place]) : &roots[place];
}

void Mapper::read_row(const Value& record, size_t row, std::span<Value> values, Arena& arena) const {
  const Column* column = columns_.data();
  Value* value = values.data();
  for (const Source& source : sources_) {
    const bool is_named = source.from == Source::NamedField;
    const Value* json = is_named ? find_in_any_case(record, column->name) : find(source, record, row);
    const bool fits_as_it_is = json != nullptr && json->is_text() && column->type.kind == Type::Varchar &&
                               std::ssize(json->as_text()) <= column->type.precision;
    *value++ = fits_as_it_is ? *json : value_for(*column, json, arena);
    ++column;
  }
}

Value record_of_row(std::span<const Value> fields, std::span<const std::string> names, Arena& arena) {
  Record record(arena, {});
  for (size_t i = 0; i < std::min(fields.size(), names.size()); ++i) record.append(names[i], fields[i]);
  return record.object();
}

std::string field_name_of(const Column& column) {
  const std::string path = column.path.substr(0, find_expansion(column.path).first);
  if (path.empty() || path == "$") return column.name;
  const FieldPath::Step last = FieldPath(path).steps().back();
  return std::holds_alternative<std::string>(last) ? std::get<std::string>(last) : column.name;
}

std::optional<InputNumber> input_number_of(std::string_view name) {
  constexpr size_t kSuffixSize = 4;
  if (name.size() <= kSuffixSize || name.substr(name.size() - kSuffixSize, 2) != "_0") return std::nullopt;
  const auto number = parse_integer(name.substr(name.size() - 3));
  if (!number || *number < 1 || *number > kMaxInputs) return std::nullopt;
  return InputNumber{std::string(name.substr(0, name.size() - kSuffixSize)), static_cast<uint32_t>(*number)};
}

}  // namespace lagline::sql
