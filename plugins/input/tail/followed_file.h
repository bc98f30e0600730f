#pragma once

#include <map>
#include <optional>

#include "plugins/input/tail/checkpoint_store.h"
#include "plugins/input/tail/unfinished_record.h"

namespace lagline::tail {

/// A file's checkpoint, plus its in-memory state for this run.
struct FollowedFile {
  Serial serial = 0;
  Checkpoint checkpoint;
  std::optional<RecordReader> reader;  // while it is open
  std::optional<FileStatus> status;    // when its content was last examined
  Instant quiet_since;                 // when it last grew or was rotated

  // Updated by the rescan.
  bool missed = false;          // its content was not where the checkpoint says
  bool lost_its_inode = false;  // a newer file has its inode
  bool unlinked = false;        // open, but not in any scanned folder
  bool superseded = false;      // still covered, but a newer file follows it or it is stale
  bool warned = false;
  std::string moved_to{};  // its new folder, found from its descriptor, if it was moved

  // Updated by the TurnQueue.
  bool queued = false;
  uint64_t backlog_end = 0;         // it must be read up to here before the next file starts
  std::optional<Serial> waits_for;  // the older file that must be read first
  std::optional<std::string> awaited_tag{};

  // Updated by the FileReader.
  Instant throttled_until = Instant::min();  // the rate limit allows no more reading before this time
  bool throttled = false;
  uint64_t room_needed = 0;
  UnfinishedRecord unfinished{};

  std::optional<uint64_t> drain_end;

  [[nodiscard]] uint64_t offset() const { return checkpoint.position.offset(); }
  /// It is rotated and read to its end, and stays open only in case it grows.
  [[nodiscard]] bool is_finishing() const { return checkpoint.rotated && status && status->size == offset(); }
  /// The fingerprint that identifies its content.
  [[nodiscard]] const Position& fingerprint() const { return offset() == 0 ? checkpoint.start : checkpoint.position; }
};

using FollowedFiles = std::map<Serial, FollowedFile>;

}  // namespace lagline::tail
