#include "formats/json.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/plugin/parser.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct JsonParser final : Parser {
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

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const override {
    thread_local JsonReader reader;
    const Instant now = common.now();
    std::string cause;
    for (size_t index = 0; index < lines.size(); ++index) {
      const Result<Value> value = reader.read(lines[index], batch.arena());
      if (!value) {
        if (!trim(lines[index]).empty()) on_bad_line({index, kUnmatchedLine, value.reason()});
        continue;
      }
      const std::span<const Value> objects = value->is_array() ? value->items() : std::span(&*value, 1);
      if (!std::ranges::all_of(objects, &Value::is_object)) {
        on_bad_line({index, kUnmatchedLine, "the JSON is neither an object nor an array of objects"});
        continue;
      }
      for (const Value& object : objects) {
        if (common.finish(batch.add(now, object), cause)) continue;
        batch.records.pop_back();
        on_bad_line({index, kBadTime, cause});
      }
    }
  }
};

const Register<JsonParser> registered{"json"};

}  // namespace
}  // namespace lagline
