#include "pipeline/stream/stream_frame.h"

namespace lagline {

StreamFrameWriter::StreamFrameWriter(std::string_view tag, Instant base, size_t expected_bytes)
    : frame_(expected_bytes), base_nanos_(epoch_nanos(base)) {
  frame_.head().text(tag);
  frame_.head().signed_varint(epoch_nanos(base));
}

Frame StreamFrameWriter::finish() && {
  frame_.seal();
  return std::move(frame_);
}

size_t decode_stream_frame(const StoredFrame& frame, const FieldSelection& fields, Arena& arena,
                           std::vector<StreamRecord>& records) {
  Parts parts(frame.payload);
  ByteReader head = parts.next();
  const std::string_view tag = head.text();
  const auto base_nanos = static_cast<uint64_t>(head.signed_varint());
  size_t senseless = 0;
  while (!parts.at_end()) {
    ByteReader in = parts.next();
    try {
      const uint64_t index = frame.header.first_index + in.varint();
      const auto shard = static_cast<uint32_t>(in.varint());
      const std::string_view key = in.text();
      const Instant time = instant_from_nanos(static_cast<int64_t>(base_nanos + in.signed_varint()));
      const std::string_view packed = in.rest();
      records.push_back({unpack_selected(in, fields, arena), time, frame.header.time, tag, key, shard, index, packed});
    } catch (const Error&) {
      ++senseless;
    }
  }
  return senseless;
}

}  // namespace lagline
