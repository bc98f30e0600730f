#include "pipeline/buffer/chunk_keys.h"

namespace lagline {
namespace {

int64_t slot_of(int64_t time, int64_t length, const TimeZone& zone) {
  constexpr int64_t kHour = 3600;
  const int32_t offset = zone.offset_at(time);
  const int64_t start = time - floor_mod(time + offset, length);
  // A day on which the clocks change still starts at its own midnight.
  return length <= kHour || zone.offset_at(start) == offset ? start : zone.to_utc(start + offset);
}

}  // namespace

std::string ChunkKeys::fingerprint() const {
  constexpr int64_t kSomeJanuary = 1'736'000'000;
  constexpr int64_t kSomeJuly = 1'752'000'000;
  std::string text = tag ? "tag" : "";
  if (timekey) text += fmt::format(" {} {} {}", *timekey, zone.offset_at(kSomeJanuary), zone.offset_at(kSomeJuly));
  for (const FieldPath& field : fields) text.append("\n").append(field.text());
  return text;
}

void ChunkKeys::encode(ByteWriter& out, std::string_view record_tag, const Record& record) const {
  if (tag) out.text(record_tag);
  if (timekey) out.signed_varint(slot_of(Moment::of(record.time).seconds, *timekey, zone));
  thread_local std::string text;
  for (const FieldPath& field : fields) {
    text.clear();
    if (const Value* value = field.find(record)) append_text(text, *value);
    out.text(text);
  }
}

ChunkKey ChunkKeys::decode(std::string_view bytes) const {
  ByteReader in(bytes);
  ChunkKey key;
  if (tag) key.tag = in.text();
  if (timekey) key.slot = in.signed_varint();
  while (!in.at_end()) key.fields.emplace_back(in.text());
  return key;
}

}  // namespace lagline
