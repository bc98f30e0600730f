#pragma once

#include "formats/bytes.h"
#include "formats/time/clock.h"
#include "pipeline/context/reporter.h"

namespace lagline {

/// The clock of a query. It follows the wall clock. When the wall clock jumps (a "step"), this clock keeps advancing by
/// elapsed time until the step is undone or has lasted long enough to be accepted. So a brief error in the wall clock
/// does not affect any window.
class QueryClock {
 public:
  /// The longest sleep between two checks of the wall clock, which can step at any time.
  static constexpr Duration kLongestSleep = std::chrono::seconds(1);

  QueryClock(const Clock& clock, Reporter& reporter);

  void save(ByteWriter& out) const;
  void restore(ByteReader& in);
  /// Restores only the time. If it is in the future, the next follow() goes back.
  void restore(Instant time);

  /// Updates the time. A step is accepted after `window`, clamped to between 5 s and a minute. After a step back of at
  /// most that size, the time stands still until the wall clock catches up. After a larger step back, the time goes
  /// back too, and the function returns the time that it had reached.
  std::optional<Instant> follow(std::optional<Duration> window);

  /// As of the last follow().
  [[nodiscard]] Instant now() const { return now_; }
  /// How long to sleep until `deadline`.
  [[nodiscard]] Duration time_until(Instant deadline) const;

 private:
  const Clock& clock_;
  Reporter& reporter_;
  const std::string boot_id_;
  Instant now_;
  // The clocks' readings that go with `now_`.
  Instant wall_;
  Duration uptime_;
  Duration stepped_at_;  // the uptime at which the wall clock was last seen to step
};

}  // namespace lagline
