#pragma once

// A segment of more than a MiB has an index beside it, through which a reader seeks by time or by record index. Its
// n-th entry is for the frame that crosses the segment's n-th MiB:
//
//   entry = the frame's offset in the segment (8), its first record's index (8), its time in ns (8)
//
// The index is never synced. A reader checks an entry against its frame, and without one reads the frames' headers.

#include <vector>

#include "formats/instant.h"
#include "pipeline/storage/disk.h"

namespace lagline {

struct IndexEntry {
  uint64_t offset = 0;
  uint64_t first_index = 0;
  Instant time;
};

std::string index_path_of(std::string_view segment_path);
/// Call it for each frame that is written. It ignores errors.
void add_to_index(Disk& disk, std::string_view segment_path, const IndexEntry& frame, uint64_t frame_size);
std::vector<IndexEntry> read_index(Disk& disk, std::string_view segment_path);

}  // namespace lagline
