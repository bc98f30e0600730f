#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "pipeline/os/descriptor.h"

namespace lagline::tail {

/// Receives inotify events for folders. One watch covers all the files in a folder.
class Watcher {
 public:
  struct Change {
    enum class Kind {
      // Of the file at `path`.
      Content,
      Permissions,
      Created,
      MovedFrom,
      MovedTo,
      Deleted,

      FolderName,  // a folder was added or removed at `path`, or its permissions changed
      Unknown,     // anything may have happened
    };

    Kind kind;
    std::string path;
  };

  Watcher();

  /// Readable when there are changes; -1 if inotify is not available.
  [[nodiscard]] int descriptor() const { return inotify_.get(); }
  /// Why some changes will be missed, or empty if none will.
  [[nodiscard]] const std::string& failure_reason() const { return failure_reason_; }

  /// Watches exactly these folders. Returns true if one is new, because changes in it may just have been missed.
  bool watch(const std::set<std::string>& folders);
  /// Never blocks. Returns false if there were no changes.
  bool take_changes(const std::function<void(const Change&)>& on_change);

 private:
  Descriptor inotify_;
  std::map<int, std::string> folders_;  // by watch
  std::string failure_reason_;
};

}  // namespace lagline::tail
