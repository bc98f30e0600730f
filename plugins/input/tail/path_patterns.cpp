#include "plugins/input/tail/path_patterns.h"

#include <fnmatch.h>

#include <algorithm>

#include "formats/error.h"
#include "formats/text.h"
#include "pipeline/os/glob.h"

namespace lagline::tail {
namespace {

void add_brace_alternatives(const std::string& glob, std::vector<std::string>& globs) {
  const size_t close = glob.find('}');
  const size_t open = close == std::string_view::npos ? std::string_view::npos : glob.rfind('{', close);
  if (open == std::string_view::npos || glob[close - 1] == '\\') return globs.push_back(glob);
  for (const std::string_view choice : split(std::string_view(glob).substr(open + 1, close - open - 1), ',')) {
    add_brace_alternatives(fmt::format("{}{}{}", glob.substr(0, open), choice, glob.substr(close + 1)), globs);
  }
}

bool any_matches(const std::vector<std::string>& globs, const std::string& path) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return glob_matches(glob, path); });
}

}  // namespace

std::vector<std::string> globs_for(std::string_view entry, GlobPolicy policy) {
  std::string path(entry);
  path.erase(std::unique(path.begin(), path.end(), [](char a, char b) { return a == '/' && b == '/'; }), path.end());
  if (policy != GlobPolicy::Always &&
      path.find_first_of(policy == GlobPolicy::Extended ? "*?[" : "*") == std::string_view::npos) {
    return {escape_glob(path)};
  }
  std::vector<std::string> globs;
  add_brace_alternatives(path, globs);
  return globs;
}

bool glob_matches(const std::string& glob, const std::string& path) {
  const size_t stars = glob.find("**/");
  if (stars == std::string_view::npos) return ::fnmatch(glob.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
  std::string above = glob.substr(0, stars);
  for (; std::ranges::count(above, '/') <= std::ranges::count(path, '/'); above += "*/") {
    if (glob_matches(above + glob.substr(stars + 3), path)) return true;
  }
  return false;
}

bool PathPatterns::covers(const std::string& path) const { return any_matches(included, path) && !excludes(path); }
bool PathPatterns::excludes(const std::string& path) const { return any_matches(excluded, path); }

bool PathPatterns::may_involve(const std::string& name, bool is_folder) const {
  for (const std::string& glob : included) {
    for (const std::string_view part : split(glob, '/')) {
      if (part == "**" && !is_folder) continue;
      if (glob_matches(std::string(part), name)) return true;
    }
  }
  return false;
}

}  // namespace lagline::tail
