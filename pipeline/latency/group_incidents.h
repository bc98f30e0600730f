#pragma once

#include <set>

#include "pipeline/incidents/incident_log.h"
#include "pipeline/latency/report.h"

namespace lagline {

/// Turns one report's rows into incidents.
class GroupIncidents {
 public:
  /// `scope` must change when the groups or the stamps do. `report_id` is the subject of what concerns no one group.
  GroupIncidents(IncidentLog& log, std::string scope, std::string report_id)
      : log_(log), scope_(std::move(scope)), report_id_(std::move(report_id)) {}

  /// One window's rows. `sees_stalls` is false for a window in which the daemon started.
  void note_window(std::span<const ReportRow> rows, bool sees_stalls);
  void forget(const Value& group);
  /// Forgets every group that has no row.
  void forget_all_but(std::span<const ReportRow> rows);

  [[nodiscard]] const std::string& scope() const { return scope_; }
  /// A group's values as people write them; empty without group_by.
  static std::string name_of(const Value& group);
  /// The name of the group that one of its incidents is about, if that is one group.
  static std::optional<std::string> group_of(const Incident& incident);

 private:
  void note_own_verdict(const ReportRow& row);
  void note_shared_verdicts(std::span<const ReportRow> rows, bool sees_stalls);
  [[nodiscard]] Finding finding_of(const ReportRow& row) const;

  IncidentLog& log_;
  const std::string scope_;
  const std::string report_id_;
  std::set<std::string> unmeasured_;  // groups, as JSON
};

}  // namespace lagline
