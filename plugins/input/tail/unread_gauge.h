#pragma once

#include <map>
#include <mutex>

#include "pipeline/metrics/metrics.h"
#include "plugins/input/tail/ledger.h"

namespace lagline::tail {

/// The bytes that wait in each open file. Sizes are taken at the scrape, so the figure keeps rising while the source
/// is held up by an output, which is when it matters. Any thread may use it.
class UnreadGauge {
 public:
  void set(Serial serial, const Bookmark& bookmark, const std::shared_ptr<const OpenFile>& file);
  void collect(const std::string& plugin_id, MetricWriter& out);

 private:
  struct Entry {
    std::string path;
    uint64_t offset = 0;
    std::weak_ptr<const OpenFile> file;
  };

  void forget_closed_files();

  std::mutex mutex_;
  std::map<Serial, Entry> entries_;
  size_t size_after_forgetting_ = 0;
};

}  // namespace lagline::tail
