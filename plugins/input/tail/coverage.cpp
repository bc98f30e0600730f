#include "plugins/input/tail/coverage.h"

#include <algorithm>
#include <filesystem>

#include "pipeline/os/glob.h"
#include "plugins/input/tail/finder.h"

namespace lagline::tail {
namespace {

std::string with_real_folder(const std::string& glob) {
  const std::string folder = folder_of(glob.substr(0, glob.find_first_of("*?[\\")));
  std::error_code error;
  const std::filesystem::path real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(folder + ".", error), error);
  return error ? glob : escape_glob((real / "").native()) + glob.substr(folder.size());
}

}  // namespace

bool PathMatcher::covers(const std::string& path, const std::string& real_path) const {
  if (patterns_.covers(path)) return true;
  if (!resolved_) {
    Resolved resolved{patterns_};
    for (auto* globs : {&resolved.patterns.included, &resolved.patterns.excluded}) {
      std::ranges::transform(*globs, globs->begin(), with_real_folder);
    }
    const FindResult findings = find_files(patterns_, {});
    for (const auto& [target, link] : findings.links) resolved.real_paths.insert(target);
    for (const auto& [id, seen] : findings.files) {
      if (seen.is_covered) resolved.real_paths.insert(seen.real_path);
    }
    resolved_ = std::move(resolved);
  }
  return resolved_->real_paths.contains(real_path) ||
         (!patterns_.excludes(path) && resolved_->patterns.covers(real_path));
}

bool Coverage::covers(const std::string& path, const std::string& real_path) const {
  const auto has_it = [&](const PathMatcher& each) { return each.covers(path, real_path); };
  return has_it(matcher) && std::ranges::none_of(handed_over, has_it);
}

bool any_covers(const std::vector<Coverage>& coverages, const std::string& path, const std::string& real_path) {
  return std::ranges::any_of(coverages, [&](const Coverage& each) { return each.covers(path, real_path); });
}

}  // namespace lagline::tail
