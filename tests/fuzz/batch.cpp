// JSON lines give the same records through a batch's fast path and a block as they do alone. The first line is
// a list of edits to the block, which must then be read or refused.

#include <algorithm>

#include "formats/block_reader.h"
#include "formats/block_writer.h"
#include "formats/json.h"
#include "formats/json_quick.h"
#include "tests/fuzz/checks.h"

namespace lagline::fuzz {
namespace {

std::vector<Record> read_lines(std::string_view text, Arena& arena) {
  static JsonBatchReader quick;
  quick.start(arena, std::ranges::count(text, '\n') + 1);
  std::vector<Record> records;
  while (!text.empty()) {
    const std::string_view line = take_part(text, '\n');
    if (!quick.read(line, kNow, records)) continue;
    const Result<Value> plain = JsonReader().read_plainly(line, arena);
    require(plain && *plain == records.back().object(), "the fast path reads what the plain one does");
  }
  return records;
}

std::string json_lines_of(std::span<const Record> records) {
  std::string text;
  for (const Record& record : records) text += to_json(record.object()) + '\n';
  return text;
}

std::string json_lines_in(std::string_view block, const FieldSelection& selection) {
  Arena arena;
  BlockReader reader(block, selection, arena);
  std::vector<Record> records;
  while (records.size() < reader.count()) reader.next_context(records.emplace_back(reader.next_record()));
  return json_lines_of(records);
}

void check(std::string_view edits, std::string_view lines) {
  Arena arena;
  const std::vector<Record> records = read_lines(lines, arena);
  ByteWriter out;
  BlockWriter writer(records);
  for (const Record& record : records) writer.add(record.object(), record);
  writer.finish(out, edits.size() % 2 == 0 ? 0 : SIZE_MAX);
  require_same(json_lines_in(out.view(), FieldSelection::all()), json_lines_of(records), "a block keeps its records");

  std::string edited = out.str();
  for (size_t at = 0; edits.size() >= 2; edits.remove_prefix(2)) {
    at = (at + static_cast<uint8_t>(edits[0])) % edited.size();
    edited[at] = edits[1];
  }
  FieldSelection some;
  some.add("a");
  attempt([&] { json_lines_in(edited, some); });
  attempt([&] { json_lines_in(edited, FieldSelection::all()); });
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view text = lagline::fuzz::text_of(data, size);
  const std::string_view edits = lagline::fuzz::take_part(text, '\n');
  lagline::fuzz::check(edits, text);
  return 0;
}
