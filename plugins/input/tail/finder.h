#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "plugins/input/tail/open_file.h"
#include "plugins/input/tail/path_patterns.h"
#include "plugins/input/tail/rotated_name.h"

namespace lagline::tail {

/// A regular file as it was seen in a folder.
struct Sighting {
  /// The covered path that leads to it, or else the one that it was rotated from, if its name tells.
  std::string path;
  std::string real_path;  // absolute, and free of symbolic links
  bool is_covered = false;
  std::optional<RotatedName> rotated;  // of the real path
  FileStatus status;
};

/// What is known from earlier, and keeps a file in sight after it has lost its name.
struct Leads {
  std::set<uint64_t> inodes;
  std::set<std::string> folders;
  std::map<std::string, std::string> links;  // real path to covered path
};

/// All that one look at the file system found.
struct Findings {
  std::map<FileId, Sighting> files;
  /// Real folders in which something of interest may happen, including those where a missing folder would appear.
  std::set<std::string> folders;
  std::map<std::string, std::string> links;       // real path to covered path, even if the target is missing
  std::map<std::string, std::string> unreadable;  // folder to cause
  std::vector<std::string> unmatched_globs;
};

/// Finds the covered files, their rotations, and the files that `leads` point to. Throws OutOfDescriptors.
Findings find_files(const PathPatterns& patterns, const Leads& leads);

}  // namespace lagline::tail
