#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "plugins/input/tail/watcher.h"

namespace lagline::tail {

/// Follows, by inotify's events alone, the files that are written while they are not open. If the source is blocked
/// for several rotations, a file can come and go between two surveys, and these events are the only trace of it.
class UnopenedWrites {
 public:
  /// Expects writes to the file now at `real_path`, which is followed as `path`.
  void expect(const std::string& real_path, std::string path) { files_.try_emplace(real_path, File{std::move(path)}); }
  /// Returns the followed path whose unread lines this change has destroyed, if it has.
  std::optional<std::string> hear(const Watcher::Change& change);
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
