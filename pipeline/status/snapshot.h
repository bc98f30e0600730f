#pragma once

#include <string>
#include <vector>

#include "pipeline/plugin/roster.h"

namespace lagline {

// Any thread may call these, whatever is blocked.

/// The daemon's state as one JSON object: what the dashboard and `lagline status` show. docs/dashboard.md has its
/// fields.
std::string status_json(const Roster& roster, Instant now);

/// What keeps records from moving, a sentence each. Lateness is not among them: a late pipeline still works.
std::vector<std::string> health_problems(const Roster& roster, Instant now);

/// The metrics of what is waiting, and of health.
void collect_status(const Roster& roster, Instant now, MetricWriter& out);

}  // namespace lagline
