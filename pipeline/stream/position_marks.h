#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "formats/bytes.h"
#include "formats/time/clock.h"

namespace lagline {

/// Remembers which records a query read at which time, back to its oldest open window, so that they can be replayed. To
/// keep the list short, old marks are merged, but never across the start of an open window.
class PositionMarks {
 public:
  /// Covers the records from `position` up to the next mark's, which were read from `first` to `last`.
  struct Mark {
    Instant first;
    Instant last;
    std::string position;
    bool starts_window = false;
  };

  /// `position` is the reader's position before the records that it read at `time`.
  void add(Instant time, std::string position, std::span<const Instant> window_starts);
  /// Keeps only the marks of records read since `time`. Without a time, it drops all marks.
  void forget_before(std::optional<Instant> time);
  /// Moves every mark to before `to`, after the clock was set back to that time.
  void rewind(Instant from, Instant to);

  [[nodiscard]] const std::deque<Mark>& all() const { return marks_; }

  void save(ByteWriter& out, std::span<const Instant> window_starts) const;
  void restore(ByteReader& in);
  /// Restores marks in format version 1 that were saved at `saved_at`.
  void restore_version_1(ByteReader& in, Instant saved_at);

 private:
  [[nodiscard]] bool starts_window(size_t mark, std::span<const Instant> window_starts) const;
  void merge_pairs(std::span<const Instant> window_starts);

  std::deque<Mark> marks_;
};

}  // namespace lagline
