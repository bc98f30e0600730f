#include "formats/json.h"

#include <algorithm>

#include "formats/json_quick.h"
#include "formats/text.h"
#include "pipeline/context/json_repairs.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct JsonParser {
  ParseOptions common;
  Reporter* reporter = nullptr;

  static void describe(Schema<JsonParser>& s) {
    s.summary("Reads a line as a JSON object, or as an array of them. Blank lines are skipped.");
    s.from_fluentd();
    s.include(&JsonParser::common);
    s.example({.config = "types code:integer",
               .in = R"({"time":"2021-01-01T09:00:00+09:00","code":"404"})",
               .out = R"({"code":404})"});
  }

  void configure(const Setup& setup) {
    common.configure(setup);
    reporter = &setup.reporter();
  }

  static void start_batch(Batch& batch, size_t line_count) { batch_reader().start(batch.arena(), line_count); }

  void read(const Line& line) const {
    batch_reader().read(line.text, line.time, line.batch.records) ? common.finish(line) : read_alone(line);
  }

 private:
  static JsonBatchReader& batch_reader() {
    thread_local JsonBatchReader reader;
    return reader;
  }

  void read_alone(const Line& line) const {
    thread_local JsonReader reader(JsonReader::Faults::Repaired);
    const Result<Value> value = reader.read_in_place(line.text, line.batch.arena());
    if (!value) {
      if (!trim(line.text).empty()) line.reject(reason_to_count(value.failure()), value.reason());
      return;
    }
    count_json_repairs(*reporter, reader.take_repairs());
    const std::span<const Value> objects = value->is_array() ? value->items() : std::span(&*value, 1);
    if (!objects.empty() && std::ranges::none_of(objects, &Value::is_object)) {
      return line.reject(kUnmatchedLine, "the JSON is neither an object nor an array of objects");
    }
    if (objects.size() > kMaxPartsOfLine) return line.reject(kTooManyValuesReason, kTooManyRecords.reason);
    for (const Value& object : objects) {
      if (!object.is_object()) {
        line.reject(kUnmatchedLine, "an item of the JSON array is no object", line.batch.arena().copy(to_json(object)));
        continue;
      }
      line.add_record(object);
      common.finish(line);
    }
  }
};

const RegisterParser<JsonParser> registered{"json"};

}  // namespace
}  // namespace lagline
