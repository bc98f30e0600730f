#pragma once

#include <map>
#include <set>
#include <string>

#include "formats/instant.h"

namespace lagline::tail {

/// Detects added, removed and renamed files from their folders' modification times. Used where inotify does not work.
class FolderPoller {
 public:
  void watch(const std::set<std::string>& folders);

  /// Whether the folders must be listed again. Each change is reported twice, because timestamps are coarse: a second
  /// change just after a listing may not change the timestamp.
  bool poll();

 private:
  std::map<std::string, Instant> modified_;
  bool changed_last_time_ = false;
};

}  // namespace lagline::tail
