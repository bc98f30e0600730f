#include "pipeline/stream/stream_frame.h"

#include "formats/block_reader.h"
#include "pipeline/storage/version_1.h"

namespace lagline {
namespace {

/// `common` has what the records share, and the first one's index.
void decode_block(std::string_view payload, StreamRecord common, const FieldSelection& fields, Arena& arena,
                  std::vector<StreamRecord>& records) {
  ByteReader in(payload);
  common.tag = in.text();
  BlockReader block(in.rest(), fields, arena);
  common.stored_size = static_cast<uint32_t>(block.size() / std::max<size_t>(block.count(), 1));
  if (!fields.is_all()) common.block = std::construct_at(arena.allocate<LazyBlock>(1), in.rest(), common.index, arena);
  const size_t first = records.size();
  records.resize(first + block.count(), common);
  uint64_t index = common.index;
  for (StreamRecord& record : std::span(records).subspan(first)) {
    record.data = block.next_data();
    record.index = index++;
    ByteReader& own = block.next_context(record);
    record.shard = static_cast<uint32_t>(own.varint());
    record.partition_key = own.text();
  }
}

void decode_version_1(std::string_view payload, StreamRecord next, Arena& arena, std::vector<StreamRecord>& records) {
  const version_1::StreamFrame frame = version_1::read_stream_frame(payload, arena);
  next.tag = frame.tag;
  for (const version_1::StoredRecord& stored : frame.records) {
    next.data = stored.data;
    next.time = stored.time;
    next.shard = stored.shard;
    next.partition_key = stored.partition_key;
    next.stored_size = static_cast<uint32_t>(payload.size() / frame.records.size());
    records.push_back(next);
    ++next.index;
  }
}

}  // namespace

Frame StreamFrameWriter::finish(std::string_view tag) {
  Frame frame(block_.count());
  frame.out().text(tag);
  block_.finish(frame.out(), kLargestPlainBlock);
  frame.seal();
  return frame;
}

size_t decode_stream_frame(const StoredFrame& frame, const FieldSelection& fields, Arena& arena,
                           std::vector<StreamRecord>& records) {
  const size_t before = records.size();
  const StreamRecord common{.arrival = frame.header.time, .index = frame.header.first_index};
  try {
    if (frame.header.layout == PayloadLayout::Block) {
      decode_block(frame.payload, common, fields, arena, records);
    } else {
      decode_version_1(frame.payload, common, arena, records);
    }
    if (records.size() - before != frame.header.count) ByteReader::malformed();
    return 0;
  } catch (const Error&) {
    records.resize(before);
    return frame.header.count;
  }
}

}  // namespace lagline
