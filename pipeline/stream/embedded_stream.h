#pragma once

// All the shards of an embedded stream share one log, and each record names its shard. So a commit syncs one file
// however many shards there are, a reader's position is one offset, and a closed shard's records come before its
// successors'.
//
//   payload = tag, then for each record:
//             varint shard, partition key, zigzag varint of its time less the one before (ns), packed data
//
// A frame's time is its records' arrival time.

#include <atomic>
#include <deque>

#include "pipeline/storage/log_reader.h"
#include "pipeline/stream/shard_map.h"
#include "pipeline/stream/stream.h"

namespace lagline {

/// Appends the records in `frame`, which view its payload and `arena`.
void decode_stream_frame(const StoredFrame& frame, const FieldSelection& fields, Arena& arena,
                         std::vector<StreamRecord>& records);

class EmbeddedStream : public Stream {
 public:
  [[nodiscard]] const std::string& name() const override { return name_; }
  void open(Store& store) override;
  void append(const Batch& batch, const FieldPath* partition_key, Transaction& transaction) override;
  [[nodiscard]] std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) override;
  [[nodiscard]] std::string sequence_number(uint32_t shard, uint64_t index) const override;

  [[nodiscard]] const SegmentedLog& log() const { return *log_; }
  [[nodiscard]] const ShardMap& shard_map() const { return shard_map_; }
  /// What a reader's position() means.
  static LogPosition decode_position(std::string_view position);

 protected:
  void define(std::string name, uint32_t shard_count, Retention retention, const Setup& setup);

 private:
  class Reader;

  void load_shard_map(Store& store);

  std::string name_;
  uint32_t shard_count_ = 1;
  Retention retention_;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;

  SegmentedLog* log_ = nullptr;
  int64_t created_millis_ = 0;
  ShardMap shard_map_;
  std::atomic<uint64_t> spread_ = 0;              // deals out the records that have no key
  std::deque<std::atomic<uint64_t>> shard_ends_;  // by shard: no record of it has this index or a higher one
};

}  // namespace lagline
