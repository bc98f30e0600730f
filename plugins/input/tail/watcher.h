#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "pipeline/os/descriptor.h"

namespace lagline::tail {

/// Hears from inotify what happens in folders. One watch serves all the files of a folder.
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

      FolderName,  // a folder came or went at `path`, or its permissions changed
      Unknown,     // anything may have happened
    };

    Kind kind;
    std::string path;
  };

  Watcher();

  /// Readable when there are changes; -1 if inotify is not to be had.
  [[nodiscard]] int descriptor() const { return inotify_.get(); }
  /// Why some changes will go unheard, or empty if none will.
  [[nodiscard]] const std::string& shortfall() const { return shortfall_; }

  /// Watches these folders and no others. True if one is new, so that changes in it may just have been missed.
  bool watch(const std::set<std::string>& folders);
  /// Never waits. False if there were none.
  bool take_changes(const std::function<void(const Change&)>& on_change);

 private:
  Descriptor inotify_;
  std::map<int, std::string> folders_;  // by watch
  std::string shortfall_;
};

}  // namespace lagline::tail
