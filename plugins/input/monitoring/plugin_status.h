#pragma once

#include "formats/record.h"
#include "pipeline/plugin/roster.h"
#include "pipeline/plugin/source.h"

namespace lagline {

/// The source or sender of `plugin`, if it is a `Gauge`; else null.
template <class Gauge>
const Gauge* gauge_of(const Reporter& plugin, const Roster& roster) {
  for (const Station& station : roster.stations) {
    const auto* gauge = &station.reporter == &plugin ? dynamic_cast<const Gauge*>(&station.source) : nullptr;
    if (gauge != nullptr) return gauge;
  }
  return nullptr;
}

struct StatusDetail {
  bool config = false;
  bool retry = false;
};

/// Sets the fields that fluentd's monitor_agent gives for a plugin. Secrets in its config are masked.
void write_plugin_status(const Reporter& plugin, const Roster& roster, StatusDetail detail, Record& out);

}  // namespace lagline
