#include "pipeline/os/glob.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>

namespace lagline {
namespace {

void add_matches(const std::string& pattern, std::vector<std::string>& paths) {
  glob_t found{};
  if (::glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) == 0) {
    paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
}

/// The C library has no `**`, so this tries the rest of the pattern in each folder below. Like Ruby, it follows no
/// symbolic link to a folder, which could lead in a circle.
void add_recursive_matches(const std::string& pattern, std::vector<std::string>& paths) {
  const size_t slash = pattern.find("/**/");
  if (slash == std::string::npos && !pattern.starts_with("**/")) return add_matches(pattern, paths);
  const size_t stars = pattern.starts_with("**/") ? 0 : slash + 1;
  const std::string above = pattern.substr(0, stars);
  add_recursive_matches(above + pattern.substr(stars + 3), paths);

  std::vector<std::string> children;
  add_matches(above + "*", children);
  for (const std::string& child : children) {
    std::error_code unreadable;
    if (std::filesystem::is_directory(std::filesystem::symlink_status(child, unreadable))) {
      add_recursive_matches(escape_glob(child) + "/" + pattern.substr(stars), paths);
    }
  }
}

}  // namespace

std::vector<std::string> expand_glob(const std::string& pattern) {
  std::vector<std::string> paths;
  add_recursive_matches(pattern, paths);
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

std::string escape_glob(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    if (std::string_view("*?[]{}\\").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace lagline
