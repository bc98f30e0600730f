#pragma once

// Records that reach a stream from outside are bytes, and only their readers give them a meaning.

#include <span>

#include "pipeline/stream/stream.h"

namespace lagline {

/// Replaces each aggregate of the Kinesis Producer Library, from `first` on, with the records in it.
void unpack_aggregates(std::vector<StreamRecord>& records, size_t first);

/// `records`, with each one that is bytes replaced by the JSON objects that it holds; or else by one with the field
/// `message`. The result may lie in `scratch` and `arena`.
std::span<const StreamRecord> as_objects(std::span<const StreamRecord> records, std::vector<StreamRecord>& scratch,
                                         Arena& arena);

}  // namespace lagline
