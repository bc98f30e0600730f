#pragma once

#include <optional>
#include <vector>

#include "formats/instant.h"

namespace lagline {

/// A buffer at one moment, in the terms of fluentd's monitor_agent.
struct BufferFigures {
  struct Retry {
    Instant start;
    int64_t steps = 0;
    Instant next_time;
  };

  struct Sends {
    uint64_t write_count = 0;     // sends begun
    uint64_t retry_count = 0;     // sends that failed; also fluentd's num_errors
    uint64_t rollback_count = 0;  // chunks put back in the queue
    uint64_t slow_flush_count = 0;
    Duration flush_time{0};
  };

  uint64_t records = 0;
  uint64_t stage_length = 0;  // chunks that still take records
  uint64_t stage_bytes = 0;
  uint64_t queue_length = 0;  // the other chunks, with those that are being sent
  uint64_t queue_bytes = 0;
  double available_percent = 100;
  std::vector<int64_t> timekeys;  // the slots that have chunks, in seconds since 1970, oldest first
  std::optional<Retry> retry;

  // Totals since the start.
  uint64_t emit_size = 0;
  Sends sends;
};

/// Whether a buffer's chunks leave in time.
struct SendState {
  Instant earliest_due = Instant::max();
  std::optional<Instant> failing_since;
  bool is_refused = false;  // the destination answers, and says no
  Duration last_send{0};    // how long the last one that succeeded took
};

/// What a buffer shows to monitoring. Any thread may use it.
class BufferGauge {
 public:
  virtual ~BufferGauge() = default;

  [[nodiscard]] virtual BufferFigures figures() const = 0;
  [[nodiscard]] virtual SendState send_state() const = 0;
  /// The earliest Trail::waiting_since() of its records. Instant::max() if it is empty.
  [[nodiscard]] virtual Instant earliest_waiting() const = 0;
};

}  // namespace lagline
