#pragma once

#include <map>
#include <set>
#include <string>

#include "formats/instant.h"

namespace lagline::tail {

/// Where inotify cannot help, tells from folders' modification times that their names have changed.
class FolderPoller {
 public:
  void watch(const std::set<std::string>& folders);

  /// Whether the folders need listing again. A change is reported twice, since times are coarse and a second change
  /// just after a listing may leave the time as it was.
  bool poll();

 private:
  std::map<std::string, Instant> modified_;
  bool changed_last_time_ = false;
};

}  // namespace lagline::tail
