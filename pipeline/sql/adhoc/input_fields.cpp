#include "pipeline/sql/adhoc/input_fields.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/numeral.h"
#include "formats/text.h"

namespace lagline::sql {
namespace {

constexpr size_t kMostKnownFields = 10'000;
constexpr size_t kLongestKnownKey = 256;

template <class IsSame>
const Value* find_dotted(const Value& object, std::string_view path, IsSame is_same) {
  if (!object.is_object()) return nullptr;
  for (const Field& field : object.fields()) {
    const size_t size = field.key.size();
    const bool is_whole = size == path.size();
    if (!(is_whole || (size < path.size() && path[size] == '.')) || !is_same(field.key, path.substr(0, size))) continue;
    if (is_whole) return &field.value;
    if (const Value* inner = find_dotted(field.value, path.substr(size + 1), is_same)) return inner;
  }
  return nullptr;
}

}  // namespace

Term InputFields::add(const ast::Expression& name) {
  const auto known = std::ranges::find_if(
      fields_, [&](const NamedField& each) { return each.path == name.text && each.is_quoted == name.is_quoted; });
  const size_t column = known - fields_.begin();
  if (known == fields_.end()) fields_.push_back({name.text, name.is_quoted, name.at});
  values_.resize(fields_.size());
  return {Expr::of_column(column, dynamic_type()), true, name.text};
}

std::span<const Value> InputFields::read(const Value& record, Arena& arena) {
  for (size_t i = 0; i < fields_.size(); ++i) {
    NamedField& field = fields_[i];
    const Value* found = find_dotted(record, field.path, std::equal_to<>());
    if (found == nullptr && !field.is_quoted) found = find_dotted(record, field.path, equal_ignoring_case);
    if (found != nullptr && !std::exchange(field.is_seen, true)) ++seen_;
    values_[i] = found != nullptr ? *found : Value();
    // A time that a parser made is the number that `lagline stream cat` shows.
    if (values_[i].kind() == Value::Kind::Time) values_[i] = number_spelt(arena.copy(to_json(values_[i])));
  }
  return values_;
}

FieldSelection InputFields::selection() const {
  FieldSelection selection;
  for (const NamedField& field : fields_) {
    const std::string_view path = field.path;
    for (size_t dot = 0; (dot = path.find('.', dot)) != std::string_view::npos; ++dot)
      selection.add(path.substr(0, dot));
    selection.add(path);
  }
  return selection;
}

void KnownFields::add_within(const Value& object, size_t parent) {
  if (!object.is_object()) return;
  for (const Field& field : object.fields()) {
    if (paths_.size() == kMostKnownFields) return;
    if (field.key.size() > kLongestKnownKey) continue;
    const size_t hash = parent * 31 + std::hash<std::string_view>()(field.key);
    keys_.push_back(field.key);
    if (hashes_.insert(hash).second) paths_.push_back(join(keys_, "."));
    add_within(field.value, hash);
    keys_.pop_back();
  }
}

std::string KnownFields::suggest(std::string_view path) const {
  const std::vector<std::string_view> known(paths_.begin(), paths_.end());
  // As with `name` for service.name.
  const auto deeper = std::ranges::find_if(
      known, [&](std::string_view each) { return equal_ignoring_case(each.substr(each.rfind('.') + 1), path); });
  return printable(deeper != known.end() ? fmt::format("; did you mean {}?", *deeper) : suggestion(path, known), 400);
}

}  // namespace lagline::sql
