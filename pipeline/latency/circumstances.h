#pragma once

#include "pipeline/latency/diagnosis.h"
#include "pipeline/latency/waits.h"

namespace lagline {

/// What the daemon knows of a stream's path that the stamps do not tell: what is waiting, and who has been waiting for
/// whom. Stamps show where a record lost its time; this shows what made it.
class Circumstances {
 public:
  /// A monitor's view of its daemon.
  struct Viewpoint {
    const Roster& roster;
    const Path& path;
    const Reporter& monitor;
    std::string stream;
    Duration threshold;
    std::vector<std::string> ignored;  // plugin ids
  };

  /// As they are at `now`, for judging the window from `start` to `end`.
  Circumstances(const Viewpoint& from, Instant start, Instant end, Instant now);

  /// The verdict for every group, if records have waited in one place for too long and none has left it.
  [[nodiscard]] std::optional<Diagnosis> stall() const;
  /// Corrects what the stamps alone suggest. An idle group was last heard of at `last_heard`, if ever.
  [[nodiscard]] Diagnosis refine(Diagnosis diagnosis, const WindowTally& tally,
                                 std::optional<Instant> last_heard) const;

 private:
  struct SourceHistory {
    const Station* station;
    std::vector<Rush> rushes;
  };
  struct Holdup {
    const Station* station;
    const Rush& rush;
  };

  [[nodiscard]] bool is_upstream(const Station& station) const { return station.feeds(from_.stream); }
  [[nodiscard]] std::string hop_of(const Wait& wait) const;
  [[nodiscard]] Diagnosis::Waiting waiting(const Wait& wait) const { return {wait, wait.age(now_)}; }

  void explain_lateness(Diagnosis& diagnosis, const WindowTally& tally) const;
  [[nodiscard]] std::string explain_idleness(std::optional<Instant> last_heard) const;
  [[nodiscard]] std::optional<Diagnosis> slow_consumer() const;
  [[nodiscard]] std::optional<Diagnosis> missed_while_held() const;
  [[nodiscard]] bool was_catching_up(const std::vector<SourceHistory>& sources, Instant start, Instant end) const;
  static std::optional<Holdup> holdup_during(const std::vector<SourceHistory>& sources, Instant start, Instant end);

  const Viewpoint& from_;
  const Instant start_;
  const Instant end_;
  const Instant now_;
  std::vector<Wait> waits_;  // those on the path, oldest first
  std::vector<SourceHistory> writers_;
  std::vector<SourceHistory> monitor_;  // just one
  std::vector<Rush> slow_commits_;
  const Station* buffer_ = nullptr;
};

}  // namespace lagline
