#pragma once

#include <map>
#include <optional>

#include "plugins/input/tail/ledger.h"
#include "plugins/input/tail/line_reader.h"

namespace lagline::tail {

/// A file's bookmark, and what is known of it in this run only.
struct FollowedFile {
  Serial serial = 0;
  Bookmark bookmark;
  std::optional<LineReader> reader;  // while it is open
  std::optional<FileStatus> status;  // when its content was last examined
  Instant quiet_since;               // when it last grew or was rotated

  // Kept by the survey.
  bool missed = false;    // its content was not where the bookmark says
  bool unlinked = false;  // open, but in no folder that is looked at
  bool warned = false;

  // Kept by the queue.
  bool queued = false;
  uint64_t backlog_end = 0;         // what it must have read before a successor starts
  std::optional<Serial> waits_for;  // the file that it succeeds

  std::optional<uint64_t> drain_end;

  [[nodiscard]] uint64_t offset() const { return bookmark.position.offset(); }
};

using FollowedFiles = std::map<Serial, FollowedFile>;

}  // namespace lagline::tail
