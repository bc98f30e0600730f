#pragma once

// Turns the text of `lagline latency`'s flags into values. Each function throws an Error that names the flag.

#include "pipeline/cli/latency_command.h"
#include "pipeline/cli/stream_range.h"
#include "pipeline/latency/report_options.h"

namespace lagline {

/// What the flags leave open comes from `configured`, or is the default if that is null.
ReportOptions report_options_of(const LatencyCommand& command, const ReportOptions* configured, Instant now);

TimeRange time_range_of(const LatencyCommand& command, Instant now);

}  // namespace lagline
