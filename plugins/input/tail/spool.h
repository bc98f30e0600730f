#pragma once

// A deleted file can be read only through a descriptor that is already open, and shutdown closes that descriptor. So at
// shutdown the unread part is copied to a spool file in root_dir/spool, and the checkpoint is pointed at the copy. The
// next run reads it like any rotated file, and removes it once its last line is committed.
//
// A spool file has the same offsets and fingerprint as its original. It is sparse: most of the part already read
// is a hole.

#include "plugins/input/tail/checkpoint_store.h"

namespace lagline::tail {

bool is_spool_file(std::string_view path);

/// Copies and syncs the part of `file` after `checkpoint`, and returns the copy's checkpoint. Throws Error.
Checkpoint write_spool_file(const std::string& root_dir, const OpenFile& file, Checkpoint checkpoint);

/// If `checkpoint` belongs to a spool file, removes that file once `transaction` is committed.
void remove_spool_file_after(Transaction& transaction, const Checkpoint& checkpoint);

/// Removes the spool files that no unfinished checkpoint names, which a crash can leave behind.
void remove_unused_spool_files(const Store& store);

}  // namespace lagline::tail
