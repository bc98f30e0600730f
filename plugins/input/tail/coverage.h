#pragma once

#include <optional>
#include <set>

#include "plugins/input/tail/path_patterns.h"

namespace lagline::tail {

/// Tests whether a file matches some path patterns, whether they are relative or absolute or go through symbolic links.
class PathMatcher {
 public:
  explicit PathMatcher(PathPatterns patterns) : patterns_(std::move(patterns)) {}

  [[nodiscard]] const PathPatterns& patterns() const { return patterns_; }
  /// `path` and `real_path` are two names of one file, which need not exist. Throws OutOfDescriptors.
  [[nodiscard]] bool covers(const std::string& path, const std::string& real_path) const;

 private:
  struct Resolved {
    PathPatterns patterns;  // with the folders before any wildcard resolved to real paths
    std::set<std::string> real_paths;
  };

  PathPatterns patterns_;
  mutable std::optional<Resolved> resolved_;  // computed the first time that a plain text match fails
};

/// The files that a saved state is responsible for.
struct Coverage {
  PathMatcher matcher;
  std::vector<PathMatcher> handed_over;  // to other tails

  [[nodiscard]] bool covers(const std::string& path, const std::string& real_path) const;
};

bool any_covers(const std::vector<Coverage>& coverages, const std::string& path, const std::string& real_path);

}  // namespace lagline::tail
