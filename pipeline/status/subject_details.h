#pragma once

#include "pipeline/context/component_registry.h"
#include "pipeline/flow/subject.h"

namespace lagline {

// One subject in depth, as JSON. docs/api.md has the fields. Each gives nothing if the config has no such
// source, output or report. Any thread may call them, whatever is blocked.

std::optional<std::string> history_json(const Subject& subject, const ComponentRegistry& components, Instant now);
std::optional<std::string> slow_records_json(const Subject& subject, const ComponentRegistry& components);
/// As GroupTable::write_to().
std::optional<std::string> groups_json(std::string_view report, std::string_view search, size_t most,
                                       const ComponentRegistry& components);

}  // namespace lagline
