#include "plugins/input/systemd/matches.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"

namespace lagline::systemd {
namespace {

void add_terms(const Field& field, std::vector<std::string>& terms) {
  if (field.key.empty() || field.key.starts_with("__") || !std::ranges::all_of(field.key, is_word_char)) {
    fail("matches: \"{}\" is not the name of a journal field", printable(field.key));
  }
  const std::span<const Value> values = field.value.is_array() ? field.value.items() : std::span(&field.value, 1);
  const auto is_plain = [](const Value& value) { return value.is_text() || value.is_integer() || value.is_bool(); };
  if (values.empty() || !std::ranges::all_of(values, is_plain)) {
    fail("matches: {} needs a text, or an array of texts", field.key);
  }
  for (const Value& value : values) terms.push_back(ascii_upper(field.key) + '=' + to_text(value));
}

}  // namespace

Matches parse_matches(std::string_view json) {
  Arena arena;
  const Result<Value> value = JsonReader().read(json, arena);
  const std::span<const Value> objects = value->is_array() ? value->items() : std::span(&*value, 1);
  if (!std::ranges::all_of(objects, &Value::is_object)) {
    fail(R"(matches must be a JSON array of objects, such as [{{"_SYSTEMD_UNIT": "ssh.service"}}])");
  }
  Matches matches;
  for (const Value& object : objects) {
    matches.emplace_back();
    for (const Field& field : object.fields()) add_terms(field, matches.back());
  }
  // Every entry fits an empty object, which libsystemd would pass over.
  if (std::ranges::any_of(matches, [](const auto& terms) { return terms.empty(); })) matches.clear();
  return matches;
}

}  // namespace lagline::systemd
