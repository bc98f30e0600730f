#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lagline::tail {

/// Which characters make a path a pattern: `*`; also `?` and `[`; or also `{`.
enum class GlobPolicy { BackwardCompatible, Extended, Always };

/// Expands the braces in one entry of `path` or `exclude_path`, and returns the resulting globs.
std::vector<std::string> globs_for(std::string_view entry, GlobPolicy policy);

/// The paths that a source follows; a matching path is "covered". It compares only names, so it also works for files
/// that no longer exist.
struct PathPatterns {
  std::vector<std::string> included;
  std::vector<std::string> excluded;

  [[nodiscard]] bool covers(const std::string& path) const;
  [[nodiscard]] bool excludes(const std::string& path) const;
  /// Whether a file or folder with this name could be part of a covered path.
  [[nodiscard]] bool may_involve(const std::string& name, bool is_folder) const;

  bool operator==(const PathPatterns&) const = default;
};

bool glob_matches(const std::string& glob, const std::string& path);

/// The path up to and including the last slash; empty if there is none.
inline std::string folder_of(std::string_view path) { return std::string(path.substr(0, path.rfind('/') + 1)); }
inline std::string name_of(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

}  // namespace lagline::tail
