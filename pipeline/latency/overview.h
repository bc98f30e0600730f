#pragma once

#include <deque>

#include "pipeline/batch.h"
#include "pipeline/latency/report.h"

namespace lagline {

/// A monitor's recent windows, for people: the last one's worst groups, and all the groups together further back. Its
/// size does not depend on how many groups there are.
class Overview {
 public:
  static constexpr size_t kMostWindows = 120;
  static constexpr size_t kMostGroups = 50;

  /// Takes in one window: a row for each group.
  void add(std::span<const ReportRow> rows);

  /// Sets the fields of the worst group's diagnosis, and `groups`, `group_counts`, `absent_stamps` and `history`. A
  /// `stall` stands in for the last window's verdicts.
  void write_to(Record& out, const Path& path, const std::optional<Diagnosis>& stall) const;

  [[nodiscard]] const Diagnosis& worst() const { return worst_; }
  /// Those that no record had in the last window with records, which points to a mistake in the config.
  [[nodiscard]] const std::vector<std::string>& absent_stamps() const { return absent_stamps_; }

 private:
  struct Window {
    int64_t end_ms;
    uint64_t count;
    Status status;
    std::string blame;
    std::optional<Duration> stalled_for;
    std::vector<std::optional<int64_t>> hop_p99_ms;
  };

  Diagnosis worst_{.status = Status::Idle, .reason = "The first window has not ended yet."};
  Batch groups_{""};
  std::array<int64_t, kStatusNames.size()> group_counts_{};
  std::deque<Window> history_;
  std::vector<std::string> absent_stamps_;
};

}  // namespace lagline
