#pragma once

// Records that are stored together share a table of their trails:
//
//   table     = varint count, trails
//   trail     = varint count, the first time (zigzag varint, ns), each further one less the first, the clock shift,
//               the first time less waiting_since
//   reference = varint of twice the trail's place from 1, or 0 for none, plus 1 if the event time is estimated

#include <array>
#include <span>
#include <vector>

#include "formats/arena.h"
#include "formats/bytes.h"

namespace lagline {

/// When each lagline on a record's way read it, on this machine's clock. Records that were read together share one.
class Trail {
 public:
  explicit Trail(Instant read) : Trail(read, read) {}
  Trail(Instant read, Instant waiting_since) : reads_{read}, waiting_since_(waiting_since) {}

  [[nodiscard]] Instant first_read() const { return reads_[0]; }
  [[nodiscard]] Instant last_read() const { return reads_[size_ - 1]; }
  /// When the first lagline read it, or if the source was behind then, the last time at which it was not.
  [[nodiscard]] Instant waiting_since() const { return waiting_since_; }
  /// An event time is on the clock of the first machine. This gives it on the clock of this one.
  [[nodiscard]] int64_t local_millis(Instant event_time) const {
    return epoch_millis(event_time) + to_millis(clock_shift_);
  }

  /// The number of the source or the sender that the record has just come from. It is not stored, and is then 0.
  [[nodiscard]] uint64_t origin() const { return origin_; }
  [[nodiscard]] Trail from(uint64_t origin) const {
    Trail marked = *this;
    marked.origin_ = origin;
    return marked;
  }

  /// The trail after a machine whose clock is ahead by `clock_offset` has read the record at `now`.
  [[nodiscard]] Trail continued(Duration clock_offset, Instant now) const;
  [[nodiscard]] const Trail* copy_to(Arena& arena) const { return std::construct_at(arena.allocate<Trail>(1), *this); }

  void write(ByteWriter& out) const;
  /// Throws Error.
  static Trail read(ByteReader& in);

  bool operator==(const Trail&) const = default;

 private:
  std::array<Instant, 6> reads_;  // past so many, the first and the latest ones
  size_t size_ = 1;
  Duration clock_shift_{0};
  Instant waiting_since_;
  uint64_t origin_ = 0;
};

/// No two clocks are taken to differ by more, so that sums of times and offsets cannot overflow.
constexpr Duration kMaxClockOffset = std::chrono::days(25 * 365);
/// `time` on a clock that is ahead by `offset`, within the range of clock readings.
Instant shifted(Instant time, Duration offset);

/// Writes the table for some records, and then a reference for each, in the same order.
class TrailWriter {
 public:
  TrailWriter() = default;
  template <class Records>
  explicit TrailWriter(const Records& records) {
    for (const auto& record : records) {
      if (record.trail != nullptr && (table_.empty() || !is_same(table_.back(), record.trail))) {
        table_.push_back(record.trail);
      }
    }
  }

  void write_table(ByteWriter& out) const;
  uint64_t next_reference(const Trail* trail, bool time_is_estimated) {
    if (trail != nullptr && !is_same(table_[place_], trail)) ++place_;
    return (trail != nullptr ? 2 * (place_ + 1) : 0) + (time_is_estimated ? 1 : 0);
  }

  [[nodiscard]] Instant first_read() const { return table_.empty() ? Instant() : table_.front()->first_read(); }
  /// The earliest waiting_since(), or `otherwise` if that is earlier.
  [[nodiscard]] Instant earliest_waiting(Instant otherwise) const;

 private:
  static bool is_same(const Trail* a, const Trail* b) { return a == b || *a == *b; }

  std::vector<const Trail*> table_;
  size_t place_ = 0;
};

/// Its methods throw Error.
class TrailReader {
 public:
  TrailReader() = default;
  /// The trails go into `arena`.
  TrailReader(ByteReader& table, Arena& arena);

  [[nodiscard]] Instant first_read() const { return table_.empty() ? Instant() : table_.front().first_read(); }
  /// Sets the record's `trail` and `time_is_estimated`.
  template <class AnyRecord>
  void apply(uint64_t reference, AnyRecord& record) const {
    if (reference / 2 > table_.size()) ByteReader::malformed();
    record.trail = reference >= 2 ? &table_[reference / 2 - 1] : nullptr;
    record.time_is_estimated = reference % 2 != 0;
  }

 private:
  std::span<const Trail> table_;
};

}  // namespace lagline
