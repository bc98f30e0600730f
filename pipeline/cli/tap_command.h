#pragma once

#include "pipeline/cli/status_command.h"

namespace lagline {

/// `lagline tap`
struct TapCommand : DaemonClient {
  std::string id;  // if empty, it lists the plugins
  int64_t count = INT64_MAX;

  /// Returns the exit status: 0 or kNoAnswer. Throws Error for a bad config or an unknown id.
  [[nodiscard]] int run(const Host& host) const;
};

}  // namespace lagline
