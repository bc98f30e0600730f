#pragma once

#include "pipeline/batch.h"
#include "pipeline/latency/window_history.h"

namespace lagline {

/// The stalls that no row reports yet, which stand in for the last window's verdicts.
struct LiveStalls {
  std::optional<Diagnosis> worst;
  std::map<std::string, Diagnosis> by_group;  // by the group's values as JSON

  [[nodiscard]] std::optional<Diagnosis> of(const Value& group) const;
};

/// The worst groups of a report's last window, for people.
class Overview {
 public:
  static constexpr size_t kMaxGroups = 50;
  static constexpr size_t kMaxGroupsWithHistory = 10;

  /// Takes in one window: a row for each group.
  void add(std::span<const ReportRow> rows);

  /// Sets the fields of the worst group's diagnosis, and `groups`, `group_counts`, `absent_stamps` and `history`.
  void write_to(Record& out, const WindowHistory& history, const LiveStalls& stalls) const;

  [[nodiscard]] const Diagnosis& worst() const { return worst_; }
  /// Those that no record had in the last window with records, which points to a mistake in the config.
  [[nodiscard]] const std::vector<std::string>& absent_stamps() const { return absent_stamps_; }

 private:
  Diagnosis worst_{.status = Status::Idle, .reason = "The first window has not ended yet."};
  Batch groups_{""};
  std::map<std::string, Status> statuses_;  // by the group's values as JSON
  std::vector<std::string> absent_stamps_;
};

}  // namespace lagline
