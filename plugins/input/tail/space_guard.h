#pragma once

#include <thread>

#include "pipeline/plugin/reporter.h"
#include "plugins/input/tail/options.h"
#include "plugins/input/tail/unread_gauge.h"

namespace lagline::tail {

/// Keeps the disk space that open, deleted files hold within max_deleted_size, and counts what that costs. It has a
/// thread of its own, because such files pile up just when the source's thread is blocked.
class SpaceGuard {
 public:
  SpaceGuard(const Options& options, UnreadGauge& gauge, Reporter& reporter)
      : options_(options), gauge_(gauge), reporter_(reporter), thread_([this](const auto& stop) { run(stop); }) {}

 private:
  void run(const std::stop_token& stop);
  void give_up(const UnreadGauge::Deleted& deleted);

  const Options& options_;
  UnreadGauge& gauge_;
  Reporter& reporter_;
  std::jthread thread_;
};

}  // namespace lagline::tail
