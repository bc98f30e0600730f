#pragma once

// A rescan reconciles the followed files with the file system. The same steps handle a first start, a restart and a
// rotation, so none of them depends on seeing events in order:
//
//   1. recognise each followed file by its id and its fingerprint
//   2. find which of the other files are copies of a followed one
//   3. look among those for the content that step 1 missed, as after a copytruncate or a compression
//   (content_locator.h)
//   4. track the rest as new files, to be read or ignored (new_file_tracker.h)
//
// Files can be renamed or truncated during a rescan. When it notices that, it stops early and asks to be run again.

#include <set>

#include "pipeline/context/reporter.h"
#include "plugins/input/tail/finder.h"
#include "plugins/input/tail/followed_file.h"
#include "plugins/input/tail/options.h"
#include "plugins/input/tail/pos_file.h"

namespace lagline::tail {

/// Decides where to start reading a file that existed before its path was first followed.
struct FirstStart {
  std::vector<Coverage> followed_before;
  PosFile::Lines pos_file;
  bool read_from_head = false;
  bool knows_all_rotations = true;   // as in SourceHistory
  std::set<FileId> newly_covered{};  // files that were known and ignored
};

/// The state that is kept from one rescan to the next.
struct RescanState {
  struct Copy {
    uint64_t size = 0;
    Instant unchanged_since;
  };

  /// A file that was read and then removed. A compressed copy of it may still appear.
  struct RemovedFile {
    Position end;
    Instant when;
  };

  Serial last_serial = 0;
  Serial last_settled_serial = 0;                         // as of the last rescan that was completed
  uint64_t generation = 1;                                // of the next rotations to be found
  std::set<ArchiveFolder> archives;                       // every rotated file in these has a checkpoint
  std::multimap<std::string, RemovedFile> removed_files;  // by origin
  std::optional<FirstStart> first_start;                  // until a rescan has been completed
  std::map<FileId, Copy> copies;                  // not tracked yet, because their original may soon be truncated
  std::map<std::string, std::string> unreadable;  // already reported, each with its cause
  std::set<Serial> newly_renamed;                 // to a name of no known scheme, since the last completed rescan
  std::set<Serial> renamed_unseen;                // those of them that were not open
  size_t left_closed = 0;                         // files that wait for a descriptor

  /// Records that a rescan has finished, and that it found these files.
  void note_rescan_complete(const FollowedFiles& files);
};

struct RescanContext {
  const Options& options;
  FollowedFiles& files;
  RescanState& state;
  CheckpointStore& checkpoint_store;
  Transaction& changes;
  Reporter& reporter;
  Instant now;
  /// Covered files that were last modified before this are left closed.
  Instant stale_before;
  /// This is the last rescan, so no decision can be postponed.
  bool is_last = false;
  /// Emits the saved last record of a file whose content is gone.
  std::function<void(const FollowedFile&)> emit_unfinished;
};

/// The folders that hold rotated files.
std::set<ArchiveFolder> archives_of(const FollowedFiles& files);

/// Returns false if files moved during the rescan. Its changes so far are still valid, and are in `context.changes`.
/// The same is true if it throws OutOfDescriptors.
[[nodiscard]] bool rescan(const FindResult& findings, const RescanContext& context);

}  // namespace lagline::tail
