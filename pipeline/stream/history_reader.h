#pragma once

#include "pipeline/stream/consumer.h"
#include "pipeline/stream/position_marks.h"

namespace lagline {

/// Replays the records that a query has already read, with the time when it read them. Within one mark, a record's
/// arrival time is used as that time.
///
/// A remote stream interleaves its shards differently on each read, so a new reader is opened at the start of each
/// window. This keeps every record in the same window as before.
class HistoryReader {
 public:
  using Visit = std::function<void(std::span<const StreamRecord>, Instant read_at)>;

  /// Covers the marks from `since` on. The last of them ends at the position `end`.
  HistoryReader(const Consumer& consumer, FieldSelection fields, PositionMarks marks, Instant since, std::string end);

  /// Visits some more records, in time order, and returns false once there are none. Throws Error if the stream cannot
  /// be read for now.
  bool read(const Cancelled& cancelled, const Visit& visit);

 private:
  [[nodiscard]] const std::string& position_of(size_t mark) const;
  void begin_window();
  void visit_records(const Visit& visit);

  const Consumer& consumer_;
  const FieldSelection fields_;
  PositionMarks marks_;
  const std::string end_;

  std::unique_ptr<StreamReader> reader_;
  size_t mark_ = 0;
  size_t next_window_ = 0;  // the mark at which `reader_` is to stop
  Instant time_;
  Arena arena_;
  std::vector<StreamRecord> records_;
};

}  // namespace lagline
