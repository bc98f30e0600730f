#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "pipeline/flow/slow_record.h"

namespace lagline {

/// Each Subject's slowest records, in memory only: those of the present period, and those of the last period with any.
/// Late ones stay until it is late anew, so that they can still be seen after it has recovered.
///
/// Any thread may use it.
class SlowRecordLog {
 public:
  /// Past this it keeps fewer records of each subject, and then none that were on time.
  static constexpr size_t kMaxBytes = 2 << 20;

  /// While the config loads. Nothing is copied unless somebody can look at it.
  void turn_on() { is_on_ = true; }
  [[nodiscard]] bool is_on() const { return is_on_; }

  /// A record is worth add() only if its total is above this. It does not fall while period() stays the same.
  [[nodiscard]] int64_t floor_ms(uint64_t subject) const;
  /// A record is late above `threshold_ms`. Returns the new floor.
  int64_t add(uint64_t subject, SlowRecord record, int64_t threshold_ms);
  [[nodiscard]] uint64_t period() const { return period_; }
  void end_period(Instant now);

  /// The slowest first.
  [[nodiscard]] std::vector<SlowRecord> of(uint64_t subject) const;

 private:
  struct Lists {
    [[nodiscard]] size_t bytes() const { return sizeof(Lists) + present.bytes() + earlier.bytes(); }
    [[nodiscard]] bool is_late(const SlowList& list) const {
      return !list.records().empty() && list.records().front().total_ms > threshold_ms;
    }
    void end_period(size_t most);

    SlowList present;
    SlowList earlier;
    int64_t threshold_ms = 0;
    bool was_late = false;  // in its last period with records
  };

  void shorten_lists();

  bool is_on_ = false;
  std::atomic<uint64_t> period_ = 0;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Lists> subjects_;
  size_t most_ = SlowList::kMaxRecords;  // in each list
  size_t bytes_ = 0;
  int64_t floor_when_full_ms_ = INT64_MIN;
};

}  // namespace lagline
