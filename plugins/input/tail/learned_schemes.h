#pragma once

#include <map>
#include <optional>
#include <set>

#include "plugins/input/tail/rotated_name.h"

namespace lagline::tail {

/// Rotation naming schemes that rotated_names() does not know, learned by watching followed files being renamed. Two
/// names in one folder share a scheme if, apart from the log's own name, they differ only in digits and month names.
class LearnedSchemes {
 public:
  /// Notes that the file written at `origin` is now at `path`. Both are real paths.
  void learn(const std::string& origin, std::string_view path);
  [[nodiscard]] std::optional<RotatedName> match(std::string_view path) const;

 private:
  /// Keyed by the pattern of the whole name. Each scheme is an origin and the pattern of the text around its stem.
  std::map<std::string, std::set<std::pair<std::string, std::string>>> schemes_;
};

/// Whether rotated_names() reads the name of `path` as a rotation of `origin`, or it is the same name.
bool has_known_scheme(const std::string& origin, std::string_view path);

/// The file's name up to its first dot.
std::string stem_of(std::string_view path);

}  // namespace lagline::tail
