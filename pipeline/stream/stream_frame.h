#pragma once

// What a frame of an embedded stream holds:
//
//   payload = tag, block (see formats/block.h)
//
// Each record's context ends with its varint shard and its partition key. Its data is an object, or text for bytes that
// were put through the Kinesis API. A frame's time is its records' arrival time.

#include "formats/block_writer.h"
#include "pipeline/storage/frame_scanner.h"
#include "pipeline/stream/stream.h"

namespace lagline {

/// As BlockWriter.
class StreamFrameWriter {
 public:
  template <class Records>
  explicit StreamFrameWriter(const Records& records) : block_(records) {}

  template <class AnyRecord>
  void add(const Value& data, const AnyRecord& record, uint32_t shard, std::string_view key) {
    ByteWriter& out = block_.add(data, record);
    out.keep_until(put_varint(put_varint(out.room(2 * kLongestVarint), shard), key.size()));
    out.raw(key);
  }

  /// The frame is sealed.
  Frame finish(std::string_view tag);

 private:
  BlockWriter block_;
};

/// Appends the records in `frame`, which point into its payload and `arena`. Returns how many could not be decoded,
/// which is all or none.
size_t decode_stream_frame(const StoredFrame& frame, const FieldSelection& fields, Arena& arena,
                           std::vector<StreamRecord>& records);

}  // namespace lagline
