#pragma once

// What a frame of an embedded stream holds:
//
//   payload = tag, then for each record:
//             varint shard, partition key, zigzag varint of its time less the one before (ns), packed data
//
// The data is an object, or text for bytes that were put through the Kinesis API. A frame's time is its records'
// arrival time.

#include "pipeline/storage/frame.h"
#include "pipeline/stream/stream.h"

namespace lagline {

class StreamFrameWriter {
 public:
  StreamFrameWriter(std::string_view tag, size_t expected_bytes) : frame_(expected_bytes) {
    frame_.payload().text(tag);
  }

  /// Starts a record. Its packed data goes into the result.
  ByteWriter& add(uint32_t shard, std::string_view key, Instant time) {
    ByteWriter& out = frame_.payload();
    out.varint(shard);
    out.text(key);
    // The difference of two times may not fit, but in two's complement the way back is still exact.
    const auto nanos = static_cast<uint64_t>(epoch_nanos(time));
    out.signed_varint(static_cast<int64_t>(nanos - std::exchange(previous_nanos_, nanos)));
    ++count_;
    return out;
  }

  Frame finish() && {
    frame_.seal(count_);
    return std::move(frame_);
  }

 private:
  Frame frame_;
  uint64_t previous_nanos_ = 0;
  size_t count_ = 0;
};

/// Appends the records in `frame`, which view its payload and `arena`.
inline void decode_stream_frame(const StoredFrame& frame, const FieldSelection& fields, Arena& arena,
                                std::vector<StreamRecord>& records) {
  ByteReader in(frame.payload);
  const std::string_view tag = in.text();
  uint64_t nanos = 0;
  for (uint32_t i = 0; i < frame.header.count; ++i) {
    const auto shard = static_cast<uint32_t>(in.varint());
    const std::string_view key = in.text();
    nanos += static_cast<uint64_t>(in.signed_varint());
    const std::string_view rest = in.rest();
    const Value data = unpack_selected(in, fields, arena);
    records.push_back({data, instant_from_nanos(static_cast<int64_t>(nanos)), frame.header.time, tag, key, shard,
                       frame.header.first_index + i, rest.substr(0, rest.size() - in.rest().size())});
  }
}

}  // namespace lagline
