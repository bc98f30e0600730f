#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lagline {

struct TailFigures {
  struct File {
    std::string path;
    uint64_t position = 0;
    uint64_t inode = 0;
  };

  std::vector<File> files;  // those that are open under a followed path, each path once
  // How often, since the start, a file was opened, closed, rotated or truncated, and held back by the rate limit.
  uint64_t opened = 0;
  uint64_t closed = 0;
  uint64_t rotated = 0;
  uint64_t throttled = 0;
};

/// What a tail source shows to monitoring plugins, which reach it by a dynamic_cast. Any thread may use it.
class TailGauge {
 public:
  virtual ~TailGauge() = default;
  [[nodiscard]] virtual TailFigures figures() const = 0;
};

}  // namespace lagline
