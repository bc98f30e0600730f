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

  uint64_t records = 0;
  uint64_t stage_length = 0;  // chunks that still take records
  uint64_t stage_bytes = 0;
  uint64_t queue_length = 0;  // the other chunks, with those that are being sent
  uint64_t queue_bytes = 0;
  double available_percent = 100;
  std::vector<int64_t> timekeys;  // the slots that have chunks, in seconds since 1970, oldest first
  std::optional<Retry> retry;

  // Totals since the start.
  uint64_t emit_count = 0;  // batches
  uint64_t emit_records = 0;
  uint64_t emit_size = 0;
  uint64_t write_count = 0;     // sends begun
  uint64_t retry_count = 0;     // sends that failed; also fluentd's num_errors
  uint64_t rollback_count = 0;  // chunks put back in the queue
  uint64_t slow_flush_count = 0;
  Duration flush_time{0};
};

/// For each buffered output, one Station::source in the Roster can be cast to this.
class BufferGauge {
 public:
  virtual ~BufferGauge() = default;

  /// Any thread may call it.
  [[nodiscard]] virtual BufferFigures figures() const = 0;
};

}  // namespace lagline
