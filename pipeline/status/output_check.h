#pragma once

#include "pipeline/incidents/lateness_check.h"
#include "pipeline/latency/waits.h"

namespace lagline {

/// Opens or closes the incident of an output that falls behind, or delivers nothing.
void check_output(const Route& route, const ComponentRegistry& components, std::span<const Wait> waits,
                  const LatenessCheck::Context& context, Instant now);

}  // namespace lagline
