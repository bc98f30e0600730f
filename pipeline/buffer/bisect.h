#pragma once

#include <optional>
#include <string>

#include "pipeline/buffer/chunk.h"

namespace lagline {

/// Sends `count` of a chunk's records, from the place `first` on. Returns nothing if they have arrived, and the
/// destination's words if it refuses them for their content. Throws Error for any other failure.
using RangeSender = std::function<std::optional<std::string>(uint64_t first, uint64_t count)>;

/// For a destination that refuses a whole request without saying for which record. Sends the chunk in parts of the
/// given numbers of records, and a part that is refused in ever smaller halves. Marks each record as delivered or
/// refused. Throws Postponed while the fault may be its own: it has accepted nothing, or nothing after many refusals.
///
/// With `order`, the records go in that order of their places, and `first` counts within it.
void send_in_parts(Chunk& chunk, std::span<const uint64_t> counts, const RangeSender& send,
                   std::span<const uint64_t> order = {});

}  // namespace lagline
