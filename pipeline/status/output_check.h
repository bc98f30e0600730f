#pragma once

#include "pipeline/incidents/lateness_check.h"
#include "pipeline/latency/waits.h"

namespace lagline {

/// What waits in its buffer, or else in a source that it holds up. Null if nothing does.
const Wait* wait_for_output(const Route& route, std::span<const Wait> waits);

/// Opens or closes the incident of an output that falls behind, or delivers nothing.
void check_output(const Route& route, const ComponentRegistry& components, std::span<const Wait> waits,
                  const LatenessCheck::Context& context, Instant now);

}  // namespace lagline
