#pragma once

#include <optional>
#include <string>

#include "formats/time/instant.h"
#include "pipeline/log.h"

namespace lagline {

struct DaemonCommand {
  std::string config_path;
  std::string log_path;
  std::optional<LogLevel> log_level;
  bool dry_run = false;
  bool once = false;
  /// Stop by itself after this long.
  std::optional<Duration> time_limit;

  /// Returns after a clean stop. Throws Error.
  void run() const;
};

/// Keeps the signals that the daemon answers for it to take. Call it before starting any thread.
void hold_signals();

}  // namespace lagline
