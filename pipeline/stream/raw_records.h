#pragma once

// Records that other programs put in a stream are raw bytes. These functions decode them for readers.

#include <span>

#include "pipeline/stream/stream.h"

namespace lagline {

/// Replaces each aggregate of the Kinesis Producer Library, from `first` on, with the records in it.
void deaggregate(std::vector<StreamRecord>& records, size_t first);

/// Returns `records` with each raw record replaced by the JSON objects in it. Any other raw record becomes an object
/// with the field `message`. The result may point into `scratch` and `arena`.
std::span<const StreamRecord> as_objects(std::span<const StreamRecord> records, std::vector<StreamRecord>& scratch,
                                         Arena& arena, Reporter& reporter);

}  // namespace lagline
