#pragma once

// The log files that container runtimes write: their lines and their paths.

#include <cstdint>
#include <optional>
#include <string_view>

namespace lagline {

/// `TIME STREAM TAGS TEXT`, as containerd and CRI-O write it.
struct CriLine {
  std::string_view time;
  std::string_view stream;
  std::string_view tags;
  std::string_view text;

  static std::optional<CriLine> split(std::string_view line);
};

/// Whether these CRI tags say that the line goes on in the stream's next one.
inline bool marks_a_piece(std::string_view tags) { return tags == "P" || tags.starts_with("P:"); }

/// Whose log a file is. What is not known is empty.
struct ContainerNames {
  std::string_view container_name;
  std::string_view namespace_name;
  std::string_view pod_name;
  std::string_view pod_id;
  std::string_view container_id;
  std::optional<int64_t> restart_count;

  /// Knows kubelet's two layouts and Docker's, under any folder.
  static ContainerNames of_path(std::string_view path);

  [[nodiscard]] bool name_a_pod() const {
    return !container_name.empty() && !namespace_name.empty() && !pod_name.empty();
  }
  bool operator==(const ContainerNames&) const = default;
};

}  // namespace lagline
