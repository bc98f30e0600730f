#include "pipeline/stream/shard_cursor.h"

#include "formats/packed.h"

namespace lagline {
namespace {

constexpr uint64_t kMaxBytesToPass = 8 << 20;  // before compression
constexpr uint64_t kRecordOverhead = 32;
constexpr size_t kLargestRecord = 10 << 20;

}  // namespace

ShardCursor ShardCursor::at_index(const EmbeddedStream& stream, uint32_t shard, uint64_t index) {
  index = std::max(index, stream.shard_map()->shards()[shard].opened.index);
  return {shard, LogReader::seek_index(stream.log(), index), index};
}

ShardCursor ShardCursor::at_time(const EmbeddedStream& stream, uint32_t shard, Instant arrival) {
  return at_index(stream, shard, LogReader::seek(stream.log(), arrival).index);
}

ShardCursor::Outcome ShardCursor::read(const EmbeddedStream& stream, Limits limits, Instant now, Reporter& reporter,
                                       const std::function<size_t(const StreamRecord&)>& take) {
  // Read these in this order, so that each is at least as recent as the one before.
  const std::optional<ReshardPoint> closed = stream.shard_map()->shards()[shard].closed;
  const LogPosition tip = stream.log().end().position;
  const uint64_t end = std::min(tip.index, stream.shard_ends()[shard]);

  stream.log().reader_offsets().note_untracked_reader();
  LogReader reader(stream.log(), frame);
  uint64_t passed = 0;
  size_t taken = 0;
  size_t bytes = 0;
  const FieldSelection no_fields;
  Arena arena;
  ByteWriter packed;
  for (std::vector<StreamRecord> records; index < end; records.clear(), arena.clear()) {
    const std::optional<StoredFrame> stored = reader.next(arena);
    const LogReader::Losses losses = reader.take_losses();
    for (const Damage& damage : losses.damage) reporter.log(LogLevel::Error, "{}", stream.log().set_aside(damage));
    reporter.count_event("damaged", losses.damaged_records);
    if (!stored) break;
    const Duration age = std::max<Duration>(now - stored->header.time, std::chrono::milliseconds(1));
    if (passed > kMaxBytesToPass) return {age};

    decode_stream_frame(*stored, no_fields, arena, records);
    for (StreamRecord& record : records) {
      passed += record.stored_size + kRecordOverhead;
      if (record.index < index || record.shard != shard) continue;
      record.data = record.whole_data();
      packed.clear();
      pack(packed, record.data);
      const bool may_not_fit = taken > 0 && bytes + std::min(2 * packed.size(), kLargestRecord) > limits.bytes;
      if (taken == limits.records || may_not_fit) return {age};
      bytes += take(record);
      ++taken;
      index = record.index + 1;
    }
    frame = reader.position();
    index = std::max(index, frame.index);
  }
  if (index <= tip.index) *this = {shard, tip, tip.index};
  return {.shard_has_ended = closed.has_value()};
}

}  // namespace lagline
