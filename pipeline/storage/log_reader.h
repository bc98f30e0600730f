#pragma once

#include "pipeline/storage/segmented_log.h"

namespace lagline {

/// Reads a log's published frames in order, on one thread. It skips damaged and missing data, and counts what it skips.
class LogReader {
 public:
  struct Losses {
    uint64_t expired_records = 0;
    uint64_t damaged_records = 0;
    std::vector<Damage> damage;
  };

  LogReader(const SegmentedLog& log, LogPosition from) : log_(log), position_(from) {}

  /// The position of the first retained frame whose time is `time` or later.
  static LogPosition seek(const SegmentedLog& log, Instant time);
  /// The position of the first retained frame that holds the record `index` or a later one.
  static LogPosition seek_index(const SegmentedLog& log, uint64_t index);

  /// The next frame with its payload in `arena`, or nothing at the end.
  std::optional<StoredFrame> next(Arena& arena) { return read(&arena); }
  /// Like next(), but the payload is neither read nor checked.
  std::optional<FrameHeader> next_header();

  [[nodiscard]] LogPosition position() const { return position_; }
  /// What was lost since the last call.
  Losses take_losses() { return std::exchange(losses_, {}); }

 private:
  std::optional<StoredFrame> read(Arena* arena);
  template <class Test>
  LogPosition skip_while(Test is_skipped);
  bool open(const SegmentedLog::Segment& segment);
  void pass_gap(uint64_t end);
  void skip_to_index(uint64_t index, bool damaged);

  const SegmentedLog& log_;
  LogPosition position_;
  std::optional<FrameScanner> scanner_;
  uint64_t scanner_start_ = 0;
  Losses losses_;
};

}  // namespace lagline
