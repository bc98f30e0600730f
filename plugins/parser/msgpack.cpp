#include "formats/msgpack.h"

#include <algorithm>

#include "pipeline/plugin/parser.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct MsgpackParser final : Parser {
  ParseOptions common;

  static void describe(Schema<MsgpackParser>& s) {
    s.summary("Reads MessagePack values in a row, each a map or an array of maps.");
    s.from_fluentd();
    s.include(&MsgpackParser::common);
  }

  void configure(const Setup& setup) { common.configure(setup); }

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const override {
    const Instant now = common.now();
    std::string cause;
    for (size_t index = 0; index < lines.size(); ++index) {
      const size_t first = batch.records.size();
      const std::string_view reason = add_records(lines[index], batch, now, cause);
      if (reason.empty()) continue;
      batch.records.erase(batch.records.begin() + static_cast<ptrdiff_t>(first), batch.records.end());
      on_bad_line({index, reason, cause});
    }
  }

 private:
  /// Returns what to count the bytes under if they are bad.
  std::string_view add_records(std::string_view bytes, Batch& batch, Instant now, std::string& cause) const {
    for (MsgpackReader reader(bytes); !reader.at_end();) {
      const Result<Value> value = reader.read(batch.arena());
      const std::span<const Value> maps = value->is_array() ? value->items() : std::span(&*value, 1);
      if (!std::ranges::all_of(maps, &Value::is_object)) {
        cause = value ? "the MessagePack is neither a map nor an array of maps" : value.reason();
        return kUnmatchedLine;
      }
      for (const Value& map : maps) {
        if (!common.finish(batch.add(now, map), cause)) return kBadTime;
      }
    }
    return {};
  }
};

const Register<MsgpackParser> registered{"msgpack"};

}  // namespace
}  // namespace lagline
