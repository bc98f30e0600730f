#pragma once

#include <string>
#include <vector>

#include "pipeline/context/component_registry.h"

namespace lagline {

// Any thread may call these, whatever is blocked.

/// The daemon's state as one JSON object: what the dashboard and `lagline status` show. docs/api.md has its
/// fields.
std::string status_json(const ComponentRegistry& components, Instant now);

/// What keeps records from moving, a sentence each. Lateness is not among them: a late pipeline still works.
std::vector<std::string> health_problems(const ComponentRegistry& components, Instant now);

/// The metrics of what is waiting, and of health.
void collect_status(const ComponentRegistry& components, Instant now, MetricWriter& out);

}  // namespace lagline
