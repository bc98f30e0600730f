#pragma once

#include <deque>
#include <vector>

#include "formats/config/section.h"
#include "pipeline/context/reporter.h"
#include "pipeline/flow/delivery_stats.h"
#include "pipeline/flow/disk_watch.h"
#include "pipeline/flow/downtime.h"
#include "pipeline/flow/path_settings.h"
#include "pipeline/flow/stranded_records.h"
#include "pipeline/flow/task_stats.h"

namespace lagline {

class BoundedQueue;
class BufferGauge;
class BufferQueue;
class Catalog;
class Consumer;
class DiskBudget;
class Monitor;
class PathMonitor;
class StandardOutput;

/// The way to one destination.
struct Route {
  const Reporter* output;
  DeliveryStats* deliveries;
  std::string stream;                     // if that is what the output writes to
  std::vector<const TaskStats*> sources;  // whose records may reach it
};

/// The parts of a running config, for the plugins that report on the others. The lists are complete once the config
/// has loaded. Any thread may read them from the first poll on.
class ComponentRegistry {
 public:
  /// Null unless `output` has a buffer.
  [[nodiscard]] const BufferGauge* buffer_of(const Reporter& output) const {
    const auto found = buffers.find(&output);
    return found != buffers.end() ? found->second : nullptr;
  }

  DeliveryStats& deliveries_of(const Reporter& output, const Clock& clock) {
    return deliveries.try_emplace(&output, output.id(), slow_records, path_settings, clock).first->second;
  }

  std::deque<Reporter> plugins;
  std::map<const Reporter*, Section> sections;  // as written
  std::deque<TaskStats> task_stats;             // one for each source and service
  std::map<const Reporter*, const BufferGauge*> buffers;
  std::vector<Consumer*> consumers;
  std::vector<BufferQueue*> buffer_queues;
  std::vector<BoundedQueue*> queues;  // complete once the outputs are open
  StandardOutput* standard_output = nullptr;
  Catalog* catalog = nullptr;  // for the one source that serves the streams
  std::vector<Monitor*> monitors;
  std::vector<Route> routes;
  std::map<const Reporter*, DeliveryStats> deliveries;
  SlowRecordLog slow_records;
  PathSettings path_settings;
  PathMonitor* path_monitor = nullptr;
  Downtime downtime;
  Instant started;  // when the config began to run
  DiskWatch disk;
  const DiskBudget* disk_budget = nullptr;

  // What earlier configs have left under root_dir, as sentences.
  StrandedRecords stranded_records;
  std::vector<std::string> unconfigured_streams;
};

}  // namespace lagline
