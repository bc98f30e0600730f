#include "pipeline/storage/version_1.h"

#include "formats/packed.h"
#include "pipeline/storage/frame.h"
#include "pipeline/storage/parts.h"

namespace lagline::version_1 {

StreamFrame read_stream_frame(std::string_view payload, Arena& arena) {
  ByteReader parts(payload);
  ByteReader head = read_part(parts);
  StreamFrame frame{head.text()};
  const auto base_nanos = static_cast<uint64_t>(head.signed_varint());
  while (!parts.at_end()) {
    ByteReader in = read_part(parts);
    in.varint();
    const auto shard = static_cast<uint32_t>(in.varint());
    const std::string_view key = in.text();
    const Instant time = instant_from_nanos(static_cast<int64_t>(base_nanos + in.signed_varint()));
    frame.records.push_back({unpack(in, arena), time, shard, key});
  }
  return frame;
}

FragmentHead read_fragment_head(std::string_view payload) {
  ByteReader parts(payload);
  ByteReader in = read_part(parts);
  const uint64_t sum = checksum(in.rest());
  return {in.text(), instant_from_nanos(in.signed_varint()), in.fixed<uint64_t>(), in.rest(), sum};
}

std::vector<StoredRecord> read_fragment_records(std::string_view payload, Arena& arena) {
  std::vector<StoredRecord> records;
  ByteReader parts(payload);
  for (read_part(parts); !parts.at_end();) {
    ByteReader in = read_part(parts);
    const Instant time = instant_from_nanos(in.fixed<int64_t>());
    records.push_back({unpack(in, arena), time});
    if (!records.back().data.is_object()) ByteReader::malformed();
  }
  return records;
}

}  // namespace lagline::version_1
