#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lagline {

/// `lagline watch`: the latency report and the dashboard on some log files, with no config.
struct WatchCommand {
  std::vector<std::string> paths;
  std::string format = "json";
  std::string time_field;
  std::vector<std::string> group_by;
  std::string window = "10s";
  std::string threshold = "5s";
  uint16_t port = 24280;
  bool prints_config = false;

  /// Returns when it is stopped. Throws Error.
  void run() const;
};

}  // namespace lagline
