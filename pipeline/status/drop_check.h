#pragma once

#include "pipeline/context/reporter.h"
#include "pipeline/incidents/incident_log.h"

namespace lagline {

/// Opens and closes the incident of a plugin that drops or sets aside over 1% of its records.
class DropCheck {
 public:
  explicit DropCheck(const Reporter& plugin) : plugin_(plugin) {}

  void end_window(IncidentLog& log, const PathSettings& settings, Instant now);

  static std::string scope_of(const Reporter& plugin) { return "drops/" + plugin.id(); }

 private:
  const Reporter& plugin_;
  Reporter::Counts before_;
  // Over the last twenty windows or so, so that one bad line in a quiet moment is not much.
  double recent_records_ = 0;
  double recent_drops_ = 0;
  uint64_t records_since_report_ = 0;
  Instant last_report_;
};

}  // namespace lagline
