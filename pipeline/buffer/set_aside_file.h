#pragma once

// Records that an output has given up on lie in root_dir/backup/NAME/CHUNK_ID.jsonl, as pipeline/record_line.h writes
// them, with "id" and perhaps "exact" (see exact_copy.h). A file gets that name only once it is whole.

#include "pipeline/buffer/chunk.h"
#include "pipeline/storage/disk_budget.h"

namespace lagline {

constexpr std::string_view kSetAsideFolder = "backup";
constexpr std::string_view kSetAsideSuffix = ".jsonl";

/// Returns the file's path once it is durable. Throws Error.
std::string write_set_aside_file(Chunk& chunk, const std::string& folder, Disk& disk, DiskBudget& budget);

/// Removes what a crash has left half written. Those records are still in their buffer. Throws Error.
void remove_unfinished_set_aside_files(const std::string& folder, Disk& disk);

}  // namespace lagline
