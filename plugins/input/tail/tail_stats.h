#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lagline {

struct TailStats {
  struct File {
    std::string path;
    uint64_t position = 0;
    uint64_t inode = 0;
  };

  std::vector<File> files;  // those that are open under a followed path, each path once
  // How many times since startup a file was opened, closed, rotated or truncated, or slowed by the rate limit.
  uint64_t opened = 0;
  uint64_t closed = 0;
  uint64_t rotated = 0;
  uint64_t throttled = 0;
};

/// Gives a tail source's statistics to monitoring plugins, which get it with a dynamic_cast. Any thread may use it.
class TailStatsProvider {
 public:
  virtual ~TailStatsProvider() = default;
  [[nodiscard]] virtual TailStats figures() const = 0;
};

}  // namespace lagline
