#pragma once

#include <deque>
#include <vector>

#include "formats/config/section.h"
#include "pipeline/flow/disk_watch.h"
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
  std::map<const Reporter*, Section> sections;  // as written
  std::deque<Station> stations;                 // one for each source and sender
  std::vector<const Consumer*> consumers;
  std::vector<const Monitor*> monitors;
  Instant started;  // when the config began to run
  DiskWatch disk;

  /// True under --once, which must end, so that nothing may wait for ever.
  bool runs_once = false;
};

}  // namespace lagline
