#pragma once

#include "pipeline/engine/topology.h"

namespace lagline {

/// If `handle` is an output with exactly_once, ties it to the query whose rows it takes. Call it once the routes'
/// sources are known. Throws Error if the config could not keep that promise.
void connect_exactly_once(const OutputHandle& handle, std::span<const Topology::Input> inputs,
                          const ComponentRegistry& components);

}  // namespace lagline
