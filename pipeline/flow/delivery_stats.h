#pragma once

#include <mutex>
#include <optional>

#include "formats/time/clock.h"
#include "pipeline/batch.h"
#include "pipeline/metrics/sketch.h"

namespace lagline {

/// The times of a few records of each batch that is on its way to a destination, each standing for its neighbours.
class DeliverySample {
 public:
  void add(const Batch& batch);
  void clear() { points_.clear(); }

 private:
  friend class DeliveryStats;

  struct Point {
    std::optional<int64_t> event_ms;
    int64_t read_ms;
    uint64_t records;
  };

  std::vector<Point> points_;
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

  explicit DeliveryStats(const Clock& clock) : clock_(clock) {}

  void note_delivery(const DeliverySample& sample);
  void end_window();

  /// Those of the last window with records, or else of the open one.
  [[nodiscard]] Delays delays() const;
  [[nodiscard]] std::optional<Instant> last_delivery() const;

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;
  Delays open_;
  Delays last_;
  std::optional<Instant> last_delivery_;
};

}  // namespace lagline
