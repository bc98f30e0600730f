#pragma once

// A survey squares the followed files with the file system. The same steps serve a first start, a restart and a
// rotation, so none of them depends on having seen events in order:
//
//   1. recognise each followed file by its id and its fingerprint
//   2. tell which of the other files are copies of a followed one
//   3. look among those for the content that step 1 missed, as after a copytruncate
//   4. adopt the rest
//
// Files are renamed and truncated while it runs. Whenever it notices, it stops short and asks to be run again.

#include <set>

#include "pipeline/plugin/reporter.h"
#include "plugins/input/tail/finder.h"
#include "plugins/input/tail/followed_file.h"
#include "plugins/input/tail/options.h"
#include "plugins/input/tail/pos_file.h"

namespace lagline::tail {

/// Where to start in a file that was there before its path was first followed.
struct FirstStart {
  PathPatterns followed_before;
  PosFile::Lines pos_file;
  bool read_from_head = false;
};

/// What one survey leaves for the next.
struct SurveyMemory {
  struct Copy {
    uint64_t size = 0;
    Instant unchanged_since;
  };

  Serial last_serial = 0;
  std::optional<FirstStart> first_start;  // until a survey has been completed
  std::map<FileId, Copy> copies;          // not yet adopted, because their original may be about to be truncated
  std::map<std::string, std::string> unreadable;  // already reported, each with its cause
  size_t left_closed = 0;                         // files that wait for a descriptor
};

struct SurveyContext {
  const Options& options;
  FollowedFiles& files;
  SurveyMemory& memory;
  Ledger& ledger;
  Transaction& changes;
  Reporter& reporter;
  Instant now;
  /// Covered files that were last modified before this are left closed.
  Instant stale_before;
  /// There will be no later survey to wait for.
  bool is_last = false;
};

/// False if files moved meanwhile. What it did is sound even then, and is in `context.changes`. The same
/// holds if it throws OutOfDescriptors.
[[nodiscard]] bool survey(const Findings& findings, const SurveyContext& context);

}  // namespace lagline::tail
