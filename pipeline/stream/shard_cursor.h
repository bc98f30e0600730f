#pragma once

#include "pipeline/stream/embedded_stream.h"

namespace lagline {

/// A position in one shard of an embedded stream. Reading skips the other shards' records in the log.
struct ShardCursor {
  struct Limits {
    size_t records;
    size_t bytes;
  };

  struct Outcome {
    Duration behind{0};  // the age of the first record that is left
    bool shard_has_ended = false;
  };

  uint32_t shard = 0;
  LogPosition frame;   // at or before the frame that holds `index`
  uint64_t index = 0;  // records before this are not wanted

  static ShardCursor at_index(const EmbeddedStream& stream, uint32_t shard, uint64_t index);
  static ShardCursor at_time(const EmbeddedStream& stream, uint32_t shard, Instant arrival);

  /// Passes records to `take`, which returns the size of each. If it must skip many records of other shards, it may
  /// stop before the limits, even with no record. Damaged or missing records are reported to `reporter`.
  Outcome read(const EmbeddedStream& stream, Limits limits, Instant now, Reporter& reporter,
               const std::function<size_t(const StreamRecord&)>& take);
};

}  // namespace lagline
