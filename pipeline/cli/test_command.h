#pragma once

#include <string>
#include <vector>

#include "pipeline/context/host.h"

namespace lagline {

/// `lagline test`
struct TestCommand {
  static constexpr int kCaseFailed = 3;

  std::vector<std::string> files;
  std::string config_path;
  bool is_yaml = false;
  bool shows_results = false;

  /// Returns the exit status: 0 or kCaseFailed. Throws Error for a bad config or a bad case.
  [[nodiscard]] int run(const Host& host) const;
};

}  // namespace lagline
