#include "plugins/input/kinesis_api/wire_format.h"

#include "formats/base64.h"
#include "formats/cbor.h"
#include "formats/time/any_time.h"

namespace lagline::kinesis_api {

Result<Value> WireFormat::read(std::string_view body, JsonReader& json, Arena& arena) const {
  return is_cbor_ ? read_cbor(body, arena) : json.read(body, arena);
}

std::optional<std::string> WireFormat::read_blob(std::string_view text) const {
  return is_cbor_ ? std::string(text) : from_base64(text);
}

std::optional<Instant> WireFormat::read_time(const Value& value) const {
  // An integer in CBOR is milliseconds. Any other number is seconds.
  const int64_t unit = is_cbor_ && value.is_integer() ? kNanosPerMilli : kNanosPerSecond;
  const Result<Moment> moment = parse_epoch(value.is_text() ? "" : to_text(value), unit);
  return moment && moment->instant() ? std::optional(*moment->instant()) : std::nullopt;
}

std::string WireFormat::write(const Value& members) const {
  return is_cbor_ ? to_cbor(members, kBlobMember) : to_json(members);
}

Value WireFormat::blob(std::string_view bytes, Arena& arena) const {
  return Value::text(is_cbor_ ? arena.copy(bytes) : arena.copy(to_base64(bytes)));
}

Value WireFormat::time(Instant instant, Arena& arena) const {
  if (is_cbor_) return Value::time(instant);
  const int64_t millis = std::max<int64_t>(0, epoch_millis(instant));
  return Value::numeral(arena.copy(fmt::format("{}.{:03}", millis / 1000, millis % 1000)));
}

}  // namespace lagline::kinesis_api
