#pragma once

#include "pipeline/latency/diagnosis.h"
#include "pipeline/latency/waits.h"

namespace lagline {

/// What the daemon knows of a stream's path that the stamps do not tell: what is waiting, and who has been waiting for
/// whom. Stamps show where a record lost its time; this shows what made it.
class BackpressureAnalysis {
 public:
  /// A monitor's view of its daemon.
  struct Context {
    const ComponentRegistry& components;
    const Path& path;
    const Reporter& monitor;
    std::string stream;
    Duration threshold;
    std::vector<std::string> ignored;  // plugin ids
  };

  /// As they are at `now`, for judging the window from `start` to `end`.
  BackpressureAnalysis(const Context& from, Instant start, Instant end, Instant now);

  /// What is known of a group beside its window's records.
  struct Group {
    std::optional<Instant> last_heard;
    std::optional<size_t> tag_hash;  // of its last record
    bool is_everything = false;      // there is no group_by, or no group yet
    bool is_from_last_run = false;
  };

  /// A verdict, if records have waited in one place for too long and none has left it.
  [[nodiscard]] std::optional<Diagnosis> stall() const { return stall_of({.is_everything = true}, Status::Idle); }
  /// Likewise, if some of those records are this group's. By its stamps it has the status `own`.
  [[nodiscard]] std::optional<Diagnosis> stall_of(const Group& group, Status own) const;
  /// Corrects what the stamps alone suggest.
  [[nodiscard]] Diagnosis refine(Diagnosis diagnosis, const WindowTally& tally, const Group& group) const;

 private:
  struct SourceHistory {
    const TaskStats* stats;
    std::vector<BackpressureSpan> spans;
  };
  struct BlockedSpan {
    const TaskStats* stats;
    const BackpressureSpan& span;
  };

  [[nodiscard]] bool is_upstream(const TaskStats& stats) const { return stats.feeds(from_.stream); }
  [[nodiscard]] std::string hop_of(const Wait& wait) const;
  [[nodiscard]] Diagnosis::Waiting waiting(const Wait& wait) const { return {wait, wait.age(now_)}; }

  [[nodiscard]] bool holds_records_of(const Wait& wait, const Group& group, Status own) const;
  void explain_lateness(Diagnosis& diagnosis, const WindowTally& tally, const Group& group) const;
  [[nodiscard]] std::string explain_idleness(std::optional<Instant> last_heard) const;
  [[nodiscard]] std::optional<Diagnosis> slow_consumer() const;
  [[nodiscard]] std::optional<Diagnosis> missed_while_held() const;
  [[nodiscard]] bool was_catching_up(const std::vector<SourceHistory>& sources, Instant start, Instant end,
                                     const Group& group) const;
  static std::optional<BlockedSpan> blocked_during(const std::vector<SourceHistory>& sources, Instant start,
                                                   Instant end);

  const Context& from_;
  const Instant start_;
  const Instant end_;
  const Instant now_;
  std::vector<Wait> waits_;  // those on the path, oldest first
  std::vector<SourceHistory> writers_;
  std::vector<SourceHistory> monitor_;  // just one
  std::vector<BackpressureSpan> slow_commits_;
  const TaskStats* buffer_ = nullptr;
};

}  // namespace lagline
