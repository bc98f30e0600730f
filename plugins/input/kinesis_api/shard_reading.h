#pragma once

// What polling and enhanced fan-out share.

#include "pipeline/stream/shard_cursor.h"
#include "plugins/input/kinesis_api/call.h"

namespace lagline::kinesis_api {

/// While a connection's replies hold this much, it is given no more records.
constexpr size_t kMaxHeldByConnection = 48 << 20;

/// Where a request wants to start reading. Its methods throw Refusal.
class StartingPosition {
 public:
  StartingPosition(const Members& request, std::string_view type_member, std::string_view number_member, Instant now);

  [[nodiscard]] ShardCursor cursor_in(const EmbeddedStream& stream, uint32_t shard) const;

 private:
  enum class Type { Oldest, Latest, AtNumber, AfterNumber, AtTime };

  Type type_;
  std::optional<std::string_view> number_;
  std::optional<Instant> time_;
};

/// A sequence number of no record. Starting at it, or after it, continues from the stream's record `index`.
std::string number_before(const EmbeddedStream& stream, uint32_t shard, uint64_t index);

struct Page {
  Record members;  // Records, MillisBehindLatest and, at the shard's end, ChildShards
  ShardCursor::Outcome outcome;
  size_t record_count = 0;
  size_t bytes = 0;  // of the records' data
};

/// Reads on from `cursor`, and moves it. Throws Error.
Page read_page(const EmbeddedStream& stream, ShardCursor& cursor, ShardCursor::Limits limits, WireFormat format,
               Instant now, Reporter& reporter, Arena& arena);

/// A shard's HashKeyRange.
Value range_of(const Shard& shard, Arena& arena);

}  // namespace lagline::kinesis_api
