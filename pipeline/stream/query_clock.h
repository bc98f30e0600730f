#pragma once

#include "formats/time/clock.h"
#include "pipeline/plugin/reporter.h"

namespace lagline {

/// A query's time, which never goes back. While it is ahead of the wall clock it runs at half speed: windows keep
/// closing, and the two meet again after twice the step.
class QueryClock {
 public:
  /// The wall clock can step, so no sleep is trusted for longer.
  static constexpr Duration kLongestSleep = std::chrono::seconds(1);

  QueryClock(const Clock& clock, Reporter& reporter) : clock_(clock), reporter_(reporter) {}

  /// Takes up the time of an earlier run.
  void restore(Instant time) { now_ = time; }
  /// Comes after restore() and before follow().
  void start();
  /// Moves on by what the wall clock says.
  void follow();

  [[nodiscard]] Instant now() const { return now_; }
  /// The wall clock, as of the last start() or follow().
  [[nodiscard]] Instant wall() const { return wall_; }

 private:
  void report_wall_behind() const;

  const Clock& clock_;
  Reporter& reporter_;
  Instant now_;
  Instant wall_;
};

}  // namespace lagline
