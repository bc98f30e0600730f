#pragma once

#include "plugins/input/tail/checkpoint_store.h"
#include "plugins/input/tail/finder.h"

namespace lagline::tail {

/// Handles a log that was moved while `path` was edited to match. Finds such files by inode, or else by content, and
/// puts the new paths in their checkpoints.
class MovedFiles {
 public:
  /// Adds the checkpoint, which belongs to `state`, if its file is no longer at its path. Both must
  /// outlive this object.
  void add_if_moved(Checkpoint& checkpoint, SavedState& state);
  /// Throws OutOfDescriptors.
  void find_among(const PathPatterns& patterns);

 private:
  struct Missing {
    Checkpoint* checkpoint;
    SavedState* state;
    bool is_found = false;
  };

  std::vector<Missing*> with_id(FileId id);
  std::vector<Missing*> with_any_id(const FoundFile& seen);
  void rename_rotations();
  void rename(Missing& missing, const FoundFile& seen, const OpenFile& opened);

  /// For each state, the renamed checkpoints by their old origin.
  std::map<SavedState*, std::map<std::string, const Checkpoint*>> renamed_;
  std::multimap<FileId, Missing> by_id_;
  std::multimap<std::string, Missing*> current_by_name_;  // those that were still being written
};

}  // namespace lagline::tail
