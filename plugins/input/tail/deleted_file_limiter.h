#pragma once

#include <thread>

#include "pipeline/context/reporter.h"
#include "plugins/input/tail/options.h"
#include "plugins/input/tail/unread_gauge.h"

namespace lagline::tail {

/// Keeps the disk space held by deleted files that are still open within max_deleted_size, and counts the lines lost by
/// closing them. It has its own thread, because such files pile up exactly when the source's thread is blocked.
class DeletedFileLimiter {
 public:
  DeletedFileLimiter(const Options& options, UnreadGauge& gauge, Reporter& reporter)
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
