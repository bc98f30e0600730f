#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lagline {

/// The paths that match `pattern`, sorted. It may hold `*`, `?`, `[set]`, `{a,b}`, and `**/` for any folders.
std::vector<std::string> expand_glob(const std::string& pattern);

/// A pattern that matches just `path`.
std::string escape_glob(std::string_view path);

}  // namespace lagline
