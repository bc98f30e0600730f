#include "pipeline/buffer/exact_copy.h"

#include <algorithm>
#include <array>

#include "formats/base64.h"
#include "formats/packed.h"
#include "formats/text.h"
#include "pipeline/storage/disk.h"

namespace lagline {

std::string ExactCopy::of(std::string_view tag, const Record& record) {
  const std::array<Field, 3> parts{{{"tag", Value::text(tag)},
                                    {"record", record.object()},
                                    {"metadata", record.metadata != nullptr ? *record.metadata : Value()}}};
  const Value whole = Value::object(parts);
  if (is_read_back_as(whole, whole)) return {};
  ByteWriter out;
  pack(out, whole);
  return to_base64(out.view());
}

Value ExactCopy::restore(const Value& line, Arena& arena) {
  const Value written = member(line, kKey);
  if (written.is_null()) return line;
  const std::optional<std::string> bytes = written.is_text() ? from_base64(written.as_text()) : std::nullopt;
  Value exact;
  attempt([&] {
    ByteReader in(arena.copy(bytes.value_or("")));
    exact = unpack(in, arena);
  });
  if (!exact.is_object()) fail(R"("{}" must stay as it was written, or be left out)", kKey);
  return restore(line, exact, arena);
}

bool ExactCopy::is_read_back_as(const Value& exact, const Value& shown) {
  scratch_.clear();
  const Result<Value> read_back = json_.read(to_json(exact), scratch_);
  return read_back && *read_back == shown;
}

Value ExactCopy::restore(const Value& shown, const Value& exact, Arena& arena) {
  if (is_read_back_as(exact, shown)) return exact;
  if (shown.is_array() && exact.is_array()) {
    const std::span<Value> items = arena.copy(shown.items());
    for (size_t i = 0; i < std::min(items.size(), exact.items().size()); ++i)
      items[i] = restore(items[i], exact.items()[i], arena);
    return Value::array(items);
  }
  if (!shown.is_object() || !exact.is_object()) return shown;
  const std::span<Field> fields = arena.copy(shown.fields());
  const std::span<const Field> originals = exact.fields();
  for (Field& field : fields) {
    const auto original = std::ranges::find(originals, field.key, [](const Field& f) { return valid_utf8(f.key); });
    if (original != originals.end()) field = {original->key, restore(field.value, original->value, arena)};
  }
  return Value::object(fields);
}

}  // namespace lagline
