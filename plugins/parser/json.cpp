#include "formats/json.h"

#include <algorithm>

#include "formats/text.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct JsonParser {
  ParseOptions common;

  static void describe(Schema<JsonParser>& s) {
    s.summary("Reads a line as a JSON object, or as an array of them. Blank lines are skipped.");
    s.from_fluentd();
    s.include(&JsonParser::common);
    s.example({.config = "types code:integer",
               .in = R"({"time":"2021-01-01T09:00:00+09:00","code":"404"})",
               .out = R"({"code":404})"});
  }

  void configure(const Setup& setup) { common.configure(setup); }

  void read(const Line& line) const {
    thread_local JsonReader reader;
    const Result<Value> value = reader.read_in_place(line.text, line.batch.arena());
    if (!value) {
      if (!trim(line.text).empty()) line.reject(kUnmatchedLine, value.reason());
      return;
    }
    const std::span<const Value> objects = value->is_array() ? value->items() : std::span(&*value, 1);
    if (!std::ranges::all_of(objects, &Value::is_object)) {
      return line.reject(kUnmatchedLine, "the JSON is neither an object nor an array of objects");
    }
    for (const Value& object : objects) {
      line.batch.add(line.time, object);
      common.finish(line);
    }
  }
};

const RegisterParser<JsonParser> registered{"json"};

}  // namespace
}  // namespace lagline
