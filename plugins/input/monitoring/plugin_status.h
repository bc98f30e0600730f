#pragma once

#include "formats/record.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/plugin/task.h"
#include "plugins/input/tail/tail_stats.h"

namespace lagline {

/// Null unless `plugin` is a tail.
inline const TailStatsProvider* tail_of(const Reporter& plugin, const ComponentRegistry& components) {
  for (const TaskStats& stats : components.task_stats) {
    if (&stats.reporter == &plugin) return dynamic_cast<const TailStatsProvider*>(&stats.task);
  }
  return nullptr;
}

struct StatusDetail {
  bool config = false;
  bool retry = false;
};

/// Sets the fields that fluentd's monitor_agent gives for a plugin. Secrets in its config are masked.
void write_plugin_status(const Reporter& plugin, const ComponentRegistry& components, StatusDetail detail, Record& out);

}  // namespace lagline
