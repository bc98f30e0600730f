#pragma once

#include <map>
#include <string>

#include "plugins/input/tail/checkpoint_store.h"

namespace lagline::tail {

/// fluentd's position file, a line of "path TAB offset TAB inode" for each file. It is only a copy of the checkpoint
/// store, kept so that a user can move from fluentd and back.
class PosFile {
 public:
  struct Line {
    uint64_t offset = 0;
    uint64_t inode = 0;
  };
  using Lines = std::multimap<std::string, Line>;

  /// `lists_rotated_files` is for fluentd's follow_inodes, under which a path may have several lines.
  PosFile(std::string path, bool lists_rotated_files)
      : path_(std::move(path)), lists_rotated_files_(lists_rotated_files) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Also returns false if the check fails, because treating the file as deleted means reading everything again.
  [[nodiscard]] bool is_missing() const;

  /// Skips the same lines as fluentd: damaged ones, and those of files that are no longer watched. Throws Error.
  [[nodiscard]] Lines read() const;

  /// Creates the file's folder if needed. Throws Error if the folder is not writable.
  void check_folder() const;
  /// Replaces the file atomically. Throws Error.
  void write(const std::map<Serial, Checkpoint>& checkpoints) const;
  /// Makes sure that the file is still there after a power cut. Throws Error.
  void sync_name() const;

 private:
  std::string path_;
  bool lists_rotated_files_;
};

}  // namespace lagline::tail
