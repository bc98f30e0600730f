#pragma once

#include "formats/record.h"
#include "formats/trail.h"

namespace lagline {

/// Writes a block (see block.h). A thread may have only one writer at a time, because they reuse its buffers.
class BlockWriter {
 public:
  /// For these Records or StreamRecords, or the first few of them. What is added must last until finish().
  template <class Records>
  explicit BlockWriter(const Records& records) : BlockWriter(records.size(), TrailWriter(records)) {}
  BlockWriter(const BlockWriter&) = delete;
  ~BlockWriter();

  /// Adds `data` with the time, trail and metadata of `record`. Returns where to append what else belongs to it.
  template <class AnyRecord>
  ByteWriter& add(const Value& data, const AnyRecord& record) {
    return add(data, record.time, trails_.next_reference(record.trail, record.time_is_estimated), record.metadata);
  }

  [[nodiscard]] uint32_t count() const { return count_; }
  /// What the data and metadata so far would take if they were packed.
  [[nodiscard]] uint64_t packed_size() const { return packed_size_; }
  [[nodiscard]] const TrailWriter& trails() const { return trails_; }

  /// Appends the block. It is compressed if its columns hold more than `largest_plain` bytes.
  void finish(ByteWriter& out, size_t largest_plain);

 private:
  class Columns;

  BlockWriter(size_t expected_records, TrailWriter trails);
  ByteWriter& add(const Value& data, Instant time, uint64_t trail_reference, const Value* metadata);

  Columns& columns_;
  TrailWriter trails_;
  bool uses_shapes_;
  Instant previous_time_;
  uint32_t count_ = 0;
  uint64_t packed_size_ = 0;
};

}  // namespace lagline
