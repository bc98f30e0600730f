#pragma once

// What a frame of an embedded stream holds:
//
//   head   = tag, zigzag varint of a base time (ns)
//   record = varint place in the frame, varint shard, partition key, zigzag varint of its time less the base, packed
//   data
//
// No record depends on another, so damage to one costs no other its content or its sequence number. The data is an
// object, or text for bytes that were put through the Kinesis API. A frame's time is its records' arrival time.

#include "pipeline/storage/frame_scanner.h"
#include "pipeline/stream/stream.h"

namespace lagline {

class StreamFrameWriter {
 public:
  /// Records are smallest if their times are near `base`.
  StreamFrameWriter(std::string_view tag, Instant base, size_t expected_bytes);

  /// Starts a record. Its packed data goes into the result.
  ByteWriter& add(uint32_t shard, std::string_view key, Instant time) {
    const uint32_t place = frame_.count();
    ByteWriter& out = frame_.add_record();
    out.varint(place);
    out.varint(shard);
    out.text(key);
    // The difference of two times may not fit, but in two's complement the way back is still exact.
    out.signed_varint(static_cast<int64_t>(static_cast<uint64_t>(epoch_nanos(time)) - base_nanos_));
    return out;
  }

  Frame finish() &&;

 private:
  Frame frame_;
  uint64_t base_nanos_;
};

/// Appends the records in `frame`, which view its payload and `arena`. Returns how many of them make no sense.
size_t decode_stream_frame(const StoredFrame& frame, const FieldSelection& fields, Arena& arena,
                           std::vector<StreamRecord>& records);

}  // namespace lagline
