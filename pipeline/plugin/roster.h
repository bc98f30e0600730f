#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "pipeline/flow/station.h"
#include "pipeline/plugin/reporter.h"

namespace lagline {

class Consumer;
class Monitor;

/// The parts of a running config, for the plugins that report on the others. The lists are complete once the config
/// has loaded. Any thread may read them from the first poll on.
class Roster {
 public:
  std::deque<Reporter> plugins;
  std::deque<Station> stations;  // one for each source and sender
  std::vector<const Consumer*> consumers;
  std::vector<const Monitor*> monitors;

  /// Why commits are failing; empty while they work.
  [[nodiscard]] std::string disk_fault() const {
    const std::lock_guard lock(mutex_);
    return disk_fault_;
  }
  void set_disk_fault(std::string fault) {
    const std::lock_guard lock(mutex_);
    disk_fault_ = std::move(fault);
  }

 private:
  mutable std::mutex mutex_;
  std::string disk_fault_;
};

}  // namespace lagline
