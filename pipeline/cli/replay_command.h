#pragma once

#include "pipeline/cli/status_command.h"

namespace lagline {

/// `lagline replay`. It has the running daemon do the work, and runs the config's outputs itself if there is none.
struct ReplayCommand : DaemonClient {
  std::string output_id;
  std::string from_buffer;
  std::string wait = "30s";
  bool has_config = true;  // false if only a root_dir is given

  /// Returns the exit status: 0, kNeedsAttention or kNoAnswer. Throws Error for a bad config or an unknown name.
  [[nodiscard]] int run(const Host& host) const;
};

}  // namespace lagline
