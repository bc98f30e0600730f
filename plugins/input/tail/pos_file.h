#pragma once

#include <map>
#include <string>

#include "plugins/input/tail/ledger.h"

namespace lagline::tail {

/// fluentd's position file, a line of "path TAB offset TAB inode" for each file. It is only a copy of the ledger,
/// kept so that a user can move from fluentd and back.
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
  /// False also where that cannot be told, since taking it for deleted means reading everything again.
  [[nodiscard]] bool is_missing() const;

  /// Leaves out what fluentd would: damaged lines and files no longer watched. Throws Error.
  [[nodiscard]] Lines read() const;

  /// Makes its folder if need be. Throws Error if nothing may be written there.
  void check_folder() const;
  /// Replaces the file in one step. Throws Error.
  void write(const std::map<Serial, Bookmark>& bookmarks) const;
  /// Makes sure that the file is still there after a power cut. Throws Error.
  void sync_name() const;

 private:
  std::string path_;
  bool lists_rotated_files_;
};

}  // namespace lagline::tail
