#pragma once

// Records that other programs put in a stream are raw bytes. These functions decode them for readers.

#include <span>

#include "pipeline/stream/stream.h"

namespace lagline {

/// Replaces each aggregate of the Kinesis Producer Library, from `first` on, with the records in it.
void deaggregate(std::vector<StreamRecord>& records, size_t first);

/// Whether `data` is an aggregate that a reshard has left in the wrong shard, which is then counted as dropped. The
/// Kinesis Producer Library sends such records again, and so the Kinesis Client Library skips them. Only a child shard
/// gets any.
bool drops_as_misplaced(std::string_view data, const Shard& shard, Reporter* reporter);

/// Returns `records` with each raw record replaced by the JSON objects in it. Any other raw record becomes an object
/// with the field `message`. The result may point into `scratch` and `arena`.
std::span<const StreamRecord> as_objects(std::span<const StreamRecord> records, std::vector<StreamRecord>& scratch,
                                         Arena& arena, Reporter& reporter);

}  // namespace lagline
