#include "pipeline/stream/shard_cursor.h"

namespace lagline {
namespace {

constexpr uint64_t kMostBytesToPass = 32 << 20;
constexpr size_t kLargestRecord = 1 << 20;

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
  // In this order, each covers at least as much as the one before.
  const std::optional<Cut> closed = stream.shard_map()->shards()[shard].closed;
  const LogPosition tip = stream.log().end().position;
  const uint64_t end = std::min(tip.index, stream.shard_ends()[shard]);

  stream.log().bookmarks().note_unmarked_reader();
  LogReader reader(stream.log(), frame);
  const uint64_t first_offset = frame.offset;
  size_t taken = 0;
  size_t bytes = 0;
  Arena arena;
  for (std::vector<StreamRecord> records; index < end; records.clear(), arena.clear()) {
    const std::optional<StoredFrame> stored = reader.next(arena);
    const LogReader::Losses losses = reader.take_losses();
    for (const Damage& damage : losses.damage) reporter.log(LogLevel::Error, "{}", stream.log().set_aside(damage));
    reporter.count_event("damaged", losses.damaged_records);
    if (!stored) break;
    const Duration age = std::max<Duration>(now - stored->header.time, std::chrono::milliseconds(1));
    if (frame.offset - first_offset > kMostBytesToPass) return {age};

    decode_stream_frame(*stored, {}, arena, records);
    for (const StreamRecord& record : records) {
      if (record.index < index || record.shard != shard) continue;
      const bool may_not_fit = taken > 0 && bytes + std::min(2 * record.packed.size(), kLargestRecord) > limits.bytes;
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
