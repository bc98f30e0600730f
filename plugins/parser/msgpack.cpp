#include "formats/msgpack.h"

#include <algorithm>

#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct MsgpackParser {
  ParseOptions common;

  static void describe(Schema<MsgpackParser>& s) {
    s.summary("Reads MessagePack values in a row, each a map or an array of maps.");
    s.from_fluentd();
    s.include(&MsgpackParser::common);
  }

  void configure(const Setup& setup) { common.configure(setup); }

  void read(const Line& line) const {
    std::vector<Record>& records = line.batch.records;
    const auto first = std::ssize(records);
    std::string cause;
    const std::string_view reason = add_records(line.text, line.batch, line.time, cause);
    if (reason.empty()) return;
    records.erase(records.begin() + first, records.end());
    line.reject(reason, cause);
  }

 private:
  /// Returns what to count the bytes under if they are bad.
  std::string_view add_records(std::string_view bytes, Batch& batch, Instant now, std::string& cause) const {
    size_t count = 0;
    for (MsgpackReader reader(bytes); !reader.at_end();) {
      const Result<Value> value = reader.read(batch.arena());
      const std::span<const Value> maps = value->is_array() ? value->items() : std::span(&*value, 1);
      if (!std::ranges::all_of(maps, &Value::is_object)) {
        cause = value ? "the MessagePack is neither a map nor an array of maps" : value.reason();
        return reason_to_count(value.failure());
      }
      if (count += maps.size(); count > kMaxPartsOfLine) {
        cause = kTooManyRecords.reason;
        return kTooManyValuesReason;
      }
      for (const Value& map : maps) {
        if (!common.finish(batch.add(now, map), cause)) return kBadTime;
      }
    }
    return {};
  }
};

const RegisterParser<MsgpackParser> registered{"msgpack"};

}  // namespace
}  // namespace lagline
