#pragma once

#include <mutex>
#include <optional>

#include "formats/time/clock.h"
#include "pipeline/batch.h"
#include "pipeline/flow/path_settings.h"
#include "pipeline/flow/slow_record_log.h"
#include "pipeline/metrics/sketch.h"

namespace lagline {

/// The longest that any one of some records took, in milliseconds. Without an event time, the total starts at the read.
struct LongestDelays {
  uint64_t records = 0;
  std::optional<int64_t> event_to_read;
  std::optional<int64_t> read_to_delivery;
  std::optional<int64_t> total;
};

/// The times of the records that are on their way to a destination: those of a few of each batch, each standing for its
/// neighbours, and the extremes of them all. DeliveryStats makes it.
class DeliverySample {
 public:
  void add(const Batch& batch);

 private:
  friend class DeliveryStats;

  struct Point {
    std::optional<int64_t> event_ms;
    int64_t read_ms;
    uint64_t records;
  };

  void add_extremes(const Batch& batch);

  std::vector<Point> points_;
  // These are as if the records had been delivered when the sample began.
  Instant began_;
  LongestDelays longest_;
  std::optional<SlowList> slowest_;
};

/// How long one output's records took from their event to its destination. Any thread may use it.
class DeliveryStats {
 public:
  /// In milliseconds. Records whose event time is estimated count only in read_to_delivery.
  struct Delays {
    Sketch event_to_read;
    Sketch read_to_delivery;
    Sketch total;
  };

  DeliveryStats(std::string_view output_id, SlowRecordLog& slow_records, const PathSettings& settings,
                const Clock& clock);

  /// Keeps the slowest records of each source and sender. They are taken here, where no filter is left to hide a field.
  void note_arrivals(const Batch& batch) const;
  [[nodiscard]] DeliverySample begin_sample() const;
  void note_delivery(const DeliverySample& sample);
  LongestDelays end_window();

  /// Those of the last window with records, or else of the open one.
  [[nodiscard]] Delays delays() const;
  [[nodiscard]] std::optional<Instant> last_delivery() const;

 private:
  const uint64_t subject_;
  SlowRecordLog& slow_records_;
  const PathSettings& settings_;
  const Clock& clock_;
  mutable std::mutex mutex_;
  Delays open_;
  Delays last_;
  LongestDelays longest_;
  std::optional<Instant> last_delivery_;
};

}  // namespace lagline
