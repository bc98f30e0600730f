#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lagline::tail {

/// A path taken apart as one that log rotation made.
struct RotatedName {
  std::string origin;  // the path before rotation
  /// True for app.log.1 and app.log-20210101. False for app.1.log, which could as well be a second writer's log.
  bool is_certain = false;
  /// Of two rotations of one origin, the older has the lower rank.
  int64_t rank = 0;
};

/// Nothing for any other name, which includes a compressed one.
std::optional<RotatedName> parse_rotated_name(std::string_view path);

/// The path before rotation, which for any other name is the path itself.
inline std::string origin_of(const std::string& path) {
  const auto rotated = parse_rotated_name(path);
  return rotated ? rotated->origin : path;
}

}  // namespace lagline::tail
