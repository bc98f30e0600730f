#include "pipeline/record_line.h"

#include "formats/json.h"
#include "formats/time/iso8601.h"

namespace lagline {

void append_record_line(std::string& out, std::string_view tag, const Record& record, std::span<const Field> more) {
  append_iso8601(out += R"({"time":")", Moment::of(record.time), TimeZone::utc(), 9);
  append_json(out += R"(","tag":)", Value::text(tag));
  append_json(out += R"(,"record":)", record.object());
  if (record.metadata != nullptr) append_json(out += R"(,"metadata":)", *record.metadata);
  for (const Field& field : more) {
    append_json(out += ',', Value::text(field.key));
    append_json(out += ':', field.value);
  }
  out += "}\n";
}

}  // namespace lagline
