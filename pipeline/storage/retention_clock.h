#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "formats/time/clock.h"

namespace lagline {

/// The clock used for retention. It starts at the wall-clock time, and then advances only by elapsed time, including
/// the time between runs.
///
/// After a reboot, only the wall clock shows how long the machine was off, and that is when it is most likely to be
/// wrong. So the downtime is added only after the daemon has run for ten minutes.
class RetentionClock {
 public:
  /// `saved` is what encode() gave in an earlier run.
  RetentionClock(const Clock& clock, const std::optional<std::string>& saved);

  /// Any thread may call it.
  [[nodiscard]] Instant now() const { return at_boot_.load() + clock_.uptime(); }

  /// Checks the wall clock. Returns true if encode() must be saved again.
  bool update();
  [[nodiscard]] std::string encode() const;

 private:
  const Clock& clock_;
  const std::string boot_id_;
  const Duration started_;
  std::atomic<Instant> at_boot_;
  Duration wall_ahead_{0};  // how far ahead the wall clock was when it was last trusted
  bool has_uncounted_downtime_ = false;
};

}  // namespace lagline
