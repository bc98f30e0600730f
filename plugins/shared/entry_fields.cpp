#include "plugins/shared/entry_fields.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline {
namespace {

/// The items of an array, or else the value itself.
std::span<const Value> one_or_many(const Value& value) {
  return value.is_array() ? value.items() : std::span(&value, 1);
}

Value joined_by_blank(const Value& first, const Value& second, Arena& arena) {
  if (first.is_null() || second.is_null()) return first.is_null() ? second : first;
  std::string text;
  for (const Value& side : {first, second}) {
    for (const Value& item : one_or_many(side)) text += to_text(item) + ' ';
  }
  return Value::text(arena.copy(std::string_view(text).substr(0, text.size() - 1)));
}

}  // namespace

void EntryFields::describe(Schema<EntryFields>& s) {
  using Self = EntryFields;
  s.option("field_map", &Self::field_map_)
      .help("A hash of fields, each with a new name or an array of them. Values that meet are joined by a blank.");
  s.option("field_map_strict", &Self::is_strict_).defaults_to("false").help("Keep only the fields of field_map.");
  s.option("fields_strip_underscores", &Self::strips_underscores_)
      .defaults_to("false")
      .help("Remove the underscores that start the other fields' names.");
  s.option("fields_lowercase", &Self::lowercases_).defaults_to("false").help("Put those names in lower case.");
}

void EntryFields::configure(const Setup& /*setup*/) {
  if (!field_map_) return;
  const Parameter& written = *field_map_;
  if (!written.value.starts_with('{')) {
    const StringPairs pairs = located_at(written.value_at, [&] { return OptionType<StringPairs>::parse(written); });
    for (const auto& [source, target] : pairs) add_mapping(source, target);
    return;
  }
  Arena arena;
  const Result<Value> map = JsonReader().read(written.value, arena);
  if (!map) fail_at(written.value_at, "field_map: {}", map.reason());
  for (const Field& field : map->fields()) {
    sources_.emplace(field.key);  // with an empty array, the field goes
    for (const Value& target : one_or_many(field.value)) {
      if (!target.is_text())
        fail_at(written.value_at, "field_map: {} needs a name or an array of names", printable(field.key));
      add_mapping(field.key, target.as_text());
    }
  }
}

void EntryFields::add_mapping(std::string_view source, std::string_view target) {
  const auto known = std::ranges::find(targets_, target, &Target::name);
  (known != targets_.end() ? *known : targets_.emplace_back(Target{std::string(target)})).sources.emplace_back(source);
  sources_.emplace(source);
}

void EntryFields::apply(Record& record) const {
  if (sources_.empty() && !is_strict_ && !strips_underscores_ && !lowercases_) return;
  Arena& arena = record.arena();
  const Value entry = record.object();
  record.assign(Value::object({}));
  for (const Target& target : targets_) {
    Value value;
    for (const std::string& source : target.sources) value = joined_by_blank(value, member(entry, source), arena);
    if (!value.is_null()) record.append(target.name, value);
  }
  if (is_strict_) return;
  const size_t mapped_count = record.fields().size();
  for (const Field& field : entry.fields()) {
    if (sources_.contains(field.key)) continue;
    const std::string_view name = restyled(field.key, arena);
    const Value mapped = member(Value::object(record.fields().first(mapped_count)), name);
    record.append(name, joined_by_blank(field.value, mapped, arena));
  }
  merge_repeated_keys(record);
}

std::string_view EntryFields::restyled(std::string_view name, Arena& arena) const {
  while (strips_underscores_ && name.starts_with('_')) name.remove_prefix(1);
  return lowercases_ ? arena.copy(ascii_lower(name)) : name;
}

}  // namespace lagline
