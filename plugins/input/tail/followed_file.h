#pragma once

#include <map>
#include <optional>

#include "plugins/input/tail/ledger.h"
#include "plugins/input/tail/record_reader.h"

namespace lagline::tail {

/// A file's bookmark, and what is known of it in this run only.
struct FollowedFile {
  Serial serial = 0;
  Bookmark bookmark;
  std::optional<RecordReader> reader;  // while it is open
  std::optional<FileStatus> status;    // when its content was last examined
  Instant quiet_since;                 // when it last grew or was rotated

  // Kept by the survey.
  bool missed = false;       // its content was not where the bookmark says
  bool unlinked = false;     // open, but in no folder that is looked at
  bool left_behind = false;  // still covered, but it has a successor or is stale
  bool warned = false;

  // Kept by the queue.
  bool queued = false;
  uint64_t backlog_end = 0;         // what it must have read before a successor starts
  std::optional<Serial> waits_for;  // the file that it succeeds

  // Kept by the collector.
  Instant paid_until = Instant::min();  // when the rate limit will have allowed what has been read
  bool throttled = false;
  Position held_until;  // the end of a record that is held back

  std::optional<uint64_t> drain_end;

  [[nodiscard]] uint64_t offset() const { return bookmark.position.offset(); }
  /// What its content is known by. While its first record is held back, the bookmark alone would fit any.
  [[nodiscard]] const Position& fingerprint() const { return offset() == 0 ? held_until : bookmark.position; }
};

using FollowedFiles = std::map<Serial, FollowedFile>;

}  // namespace lagline::tail
