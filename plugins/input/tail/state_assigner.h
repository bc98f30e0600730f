#pragma once

// A config edit can change the name under which a tail source's state is saved, or move a file from one source to
// another. So at startup the saved positions are reassigned among all tail sources, in one transaction. First, the
// checkpoints of moved files get their new paths (moved_files.h). Then:
//
//   1. a tail keeps what is saved under its own name, for the files that it still covers
//   2. for any other file that it covers, it takes the position from a state that no tail has kept; among several,
//      from the one whose config is most like its own
//   3. unclaimed state is kept, in case a later edit brings the file back

#include <span>

#include "pipeline/context/reporter.h"
#include "plugins/input/tail/checkpoint_store.h"
#include "plugins/input/tail/options.h"

namespace lagline::tail {

struct ConfiguredTail {
  const Options& options;
  Reporter& reporter;
};

/// Returns the starting state of each tail source, and adds the matching store updates to `changes`.
std::vector<SavedState> assign_saved_states(const Store& store, std::span<const ConfiguredTail> tails,
                                            Transaction& changes);

}  // namespace lagline::tail
