#pragma once

#include <string>

#include "pipeline/plugin/host.h"

namespace lagline {

/// `lagline status`: the running daemon's verdicts, in one screen.
struct StatusCommand {
  static constexpr int kNeedsAttention = 3;
  static constexpr int kNoAnswer = 4;

  std::string config_path;
  std::string root_dir;  // if empty, the config's
  bool as_json = false;

  /// Returns the exit status: 0, or one of the above. Throws Error for a bad config.
  [[nodiscard]] int run(const Host& host) const;
};

}  // namespace lagline
