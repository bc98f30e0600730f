#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/metrics/sketch.h"

namespace lagline {

/// In place of the milliseconds of a stamp that is missing or unreadable.
constexpr int64_t kNoStamp = INT64_MAX;

/// When a record passed one place.
struct StampTime {
  int64_t ms = kNoStamp;       // since 1970
  bool whole_seconds = false;  // the stamp has no fraction, so the true time may be up to 999 ms later

  [[nodiscard]] bool is_known() const { return ms != kNoStamp; }
  [[nodiscard]] int64_t doubt_ms() const { return whole_seconds ? 999 : 0; }
};

/// A record's passages, in path order.
using StampTimes = std::span<const StampTime>;

/// The way from one stamp to a later one: a hop, or several where the stamps between are missing.
struct HopRange {
  size_t from = 0;
  size_t to = 0;
};

/// Calls `visit` with each range of hops between two stamps that the record has, and the time that it took.
template <class Visit>
[[gnu::always_inline]] inline void for_each_stretch(StampTimes times, Visit visit) {
  constexpr size_t kNone = SIZE_MAX;
  size_t from = kNone;
  for (size_t to = 0; to < times.size(); ++to) {
    if (!times[to].is_known()) continue;
    if (from != kNone) visit(HopRange{from, to}, times[to].ms - times[from].ms);
    from = to;
  }
}

/// What the late records, or the skewed ones, showed on one range of hops.
struct Evidence {
  HopRange range;
  uint64_t records = 0;
  double sum_ms = 0;
  double sum_of_ends_ms = 0;  // of the times at which they left it, each weighted by the time spent on it
  // A majority vote among the offsets, in half hours, that their times on it are close to; 0 stands for none.
  int64_t half_hours = 0;
  uint64_t lead = 0;

  [[nodiscard]] int64_t mean_ms() const { return static_cast<int64_t>(sum_ms / static_cast<double>(records)); }
  [[nodiscard]] int64_t mean_end_ms() const { return sum_ms != 0 ? std::llround(sum_of_ends_ms / sum_ms) : 0; }
  /// The offset that most of them clearly show, if there is one.
  [[nodiscard]] int64_t zone_half_hours() const { return 2 * lead > records ? half_hours : 0; }
};

struct RecordPlace {
  uint32_t shard = 0;
  uint64_t index = 0;
  std::string sequence;  // where the index does not give the sequence number
};

struct Limits {
  int64_t threshold_ms = 0;
  int64_t skew_tolerance_ms = 0;
};

/// What one group's records showed in one window.
class WindowTally {
 public:
  WindowTally(size_t stamp_count, Limits limits);

  /// Returns false if the record is skewed, and so stays out of the quantiles.
  bool add(StampTimes times, const RecordPlace& place);
  /// Adds the records of a tally with the same stamps and limits.
  void merge(const WindowTally& other);

  /// If most records went back in time: where most did.
  [[nodiscard]] std::optional<Evidence> skew() const;
  /// If the 99th percentile is above the threshold: where the late records spent most time. One ancient record
  /// decides neither.
  [[nodiscard]] std::optional<Evidence> lateness() const;
  [[nodiscard]] const Limits& limits() const { return limits_; }

  void save(ByteWriter& out) const;
  void restore(ByteReader& in);

  uint64_t count = 0;
  uint64_t late = 0;
  uint64_t missing_stamp = 0;
  uint64_t skewed = 0;
  std::vector<int64_t> min_stamps;
  std::vector<Sketch> hops;
  Sketch total;
  RecordPlace oldest;
  RecordPlace slowest;  // of the late ones

 private:
  void add_late(StampTimes times, int64_t whole_way_ms, const RecordPlace& place);
  void add_evidence(StampTimes times, std::vector<Evidence>& by_range) const;
  void note(StampTimes times, HopRange range, int64_t millis, std::vector<Evidence>& by_range) const;
  [[nodiscard]] bool slowest_is_an_outlier() const;

  Limits limits_;
  int64_t oldest_stamp_ = kNoStamp;
  std::vector<Evidence> skewed_at_;
  // The slowest record is kept apart from the other late ones, since it alone may outweigh them all.
  std::vector<Evidence> late_at_;
  std::vector<StampTime> slowest_;
  int64_t slowest_ms_ = 0;
};

}  // namespace lagline
