#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "plugins/input/tail/watcher.h"

namespace lagline::tail {

/// Uses inotify events to track writes to files that are not open. A file can be created and deleted between two
/// rescans, and then these events are the only sign of it.
class UnopenedWrites {
 public:
  /// Expects writes to the file now at `real_path`, which is followed as `path`.
  void expect(const std::string& real_path, std::string path);
  /// If this change destroyed unread lines, returns the followed path that they belonged to.
  std::optional<std::string> on_change(const Watcher::Change& change);
  void forget_if(const std::function<bool(const std::string& real_path)>& is_accounted_for);

 private:
  struct File {
    std::string path;
    bool written = false;
  };

  std::optional<File> take(const std::string& real_path);

  std::map<std::string, File> files_;  // by real path
  std::optional<File> moving_;         // between the two events of a rename
};

}  // namespace lagline::tail
