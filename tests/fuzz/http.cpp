// The http source, and the JSON that it reads.

#include "formats/json_quick.h"
#include "formats/record_cutter.h"
#include "tests/fuzz/listening.h"

namespace lagline::fuzz {
namespace {

void check_fast_path(std::string_view text) {
  static QuickJsonReader quick;
  static JsonReader reader;
  Arena arena;
  Value fast;
  if (!quick.read(text, arena, fast)) return;
  const Result<Value> plain = reader.read_plainly(text, arena);
  require(plain && *plain == fast, "the fast path reads what the plain one does");
}

void check_json(std::string_view text) {
  static JsonReader reader;
  Arena arena;
  const Result<Value> value = reader.read(text, arena);
  if (!value) return;
  std::string once;
  // Replacing bytes that are not UTF-8 can make two keys one.
  const bool is_faithful = append_json(once, *value) == 0;
  const Result<Value> again = reader.read(once, arena);
  require(bool{again}, "what is written is JSON");
  if (is_faithful) require_same(once, to_json(*again), "what is written reads back");

  if (!value->is_array() || !std::ranges::all_of(value->items(), &Value::is_object)) return;
  InflatingReader unpacker;
  unpacker.open(text, std::nullopt, 0);
  RecordCutter cutter(unpacker, RecordCutter::Framing::Json);
  for (const Value& item : value->items()) {
    const Result<std::optional<std::string_view>> piece = cutter.next();
    require(piece && *piece && *reader.read(**piece, arena) == item, "an array is cut into its objects");
  }
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline::fuzz;
  static std::array<Listening, 3> sources{
      Listening("@type http\nbody_size_limit 64k"),
      Listening("@type http\nbody_size_limit 64k\nadd_http_headers\nadd_query_params\nadd_remote_addr\n"
                "cors_allow_origins https://*.example.com"),
      Listening("@type http\nbody_size_limit 64k\n<parse>\n@type ltsv\n</parse>")};
  const std::string_view input = text_of(data, size);
  if (input.starts_with('j')) {
    check_fast_path(input.substr(1));
    check_json(input.substr(1));
  } else {
    check_one_of(sources, input);
  }
  return 0;
}
