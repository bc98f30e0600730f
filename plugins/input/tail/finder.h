#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "plugins/input/tail/learned_schemes.h"
#include "plugins/input/tail/open_file.h"
#include "plugins/input/tail/path_patterns.h"
#include "plugins/input/tail/rotated_name.h"

namespace lagline::tail {

/// A regular file found by listing a folder.
struct FoundFile {
  /// The covered path that points to it. Otherwise, the path it was compressed or rotated from, if its name shows that.
  std::string path;
  std::string real_path;  // absolute, and free of symbolic links
  bool is_covered = false;
  bool was_covered = false;            // its name is a covered one with an ending such as .gz
  std::optional<RotatedName> rotated;  // if its name may be a rotation of a covered file
  std::string origin_path;             // the covered path of that file
  FileStatus status;

  /// Whether it is a rotated file that is not in the same folder as its origin.
  [[nodiscard]] bool is_in_other_folder() const {
    return rotated && folder_of(rotated->origin) != folder_of(real_path);
  }
  /// Its origin: the real path that it had before rotation, judged from its name alone.
  [[nodiscard]] std::string origin() const {
    const bool is_own_file = is_covered || was_covered;
    if (rotated && !(is_own_file && rotated->is_uncertain())) return rotated->origin;
    return std::string(without_compression_ending(real_path));
  }
};

/// A real folder that holds rotated files, and the folder that they come from. The two may be the same.
using ArchiveFolder = std::pair<std::string, std::string>;

/// What earlier scans found. The search uses it to find files whose names no longer match the patterns.
struct KnownFiles {
  std::set<uint64_t> inodes;
  std::set<ArchiveFolder> archives;
  std::map<std::string, std::string> origins;  // real path to covered path
  /// Folders whose files may have been rotated into some folder below or beside them.
  std::set<std::string> search_around;
  LearnedSchemes schemes;
};

/// The result of one search of the file system.
struct FindResult {
  std::map<FileId, FoundFile> files;
  /// Real folders to watch for changes, including those in which a missing folder would be created.
  std::set<std::string> folders;
  std::map<std::string, std::string> links;       // real path to covered path, even if the target is missing
  std::map<std::string, std::string> unreadable;  // folder to cause
  std::vector<std::string> unmatched_globs;
};

/// Finds the covered files, their rotations, and the files that `known` points to. Throws OutOfDescriptors.
FindResult find_files(const PathPatterns& patterns, const KnownFiles& known);

}  // namespace lagline::tail
