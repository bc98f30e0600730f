#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "formats/time/clock.h"

namespace lagline {

/// The latest times in which this daemon was stopped, restarting or frozen, or a lagline upstream was away. Any
/// thread may use it.
class Downtime {
 public:
  struct Span {
    Instant from;
    Instant to;
    std::string sender;  // empty for this daemon

    /// For messages: "was stopped or frozen for 42.0 s, until 2027-01-05T10:01:10.000Z".
    [[nodiscard]] std::string describe() const;
  };

  /// The previous run on this root_dir was last known to be running at `last_alive`.
  void note_restart(Instant last_alive, Instant now);
  void note_freeze(Span span);
  /// A sender has come back after missing its heartbeats.
  void note_absence(Span span);
  /// From now on, a longer time between two questions than `longest_gap` is a freeze. Somebody must keep asking.
  void detect_freezes(const Clock& clock, Duration longest_gap);

  /// The span that is the reason why records which entered a hop at `entered` left it only at `left`. They may have
  /// been on their way for `allowed` when it began.
  [[nodiscard]] std::optional<Span> explaining(Instant entered, Instant left, Duration allowed) const;
  /// Likewise among the senders' absences.
  [[nodiscard]] std::optional<Span> absence_explaining(Instant entered, Instant left, Duration allowed) const;
  /// When this daemon's latest span ended; 1970 if there is none.
  [[nodiscard]] Instant last_end() const;
  /// Of this run.
  [[nodiscard]] Duration time_frozen() const;

 private:
  /// Each question looks for a freeze first, since the thread that asks may be the first to run after one.
  [[nodiscard]] std::unique_lock<std::mutex> lock_and_look() const;
  void add_freeze(Span span) const;

  mutable std::mutex mutex_;
  mutable std::deque<Span> spans_;
  std::deque<Span> absences_;
  mutable Duration time_frozen_{0};
  mutable Duration last_alive_{0};
  const Clock* clock_ = nullptr;
  Duration longest_gap_{0};
};

}  // namespace lagline
