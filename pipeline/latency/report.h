#pragma once

#include <string>
#include <vector>

#include "formats/record.h"
#include "pipeline/latency/window_tally.h"

namespace lagline {

/// The names along a pipeline's path, such as event, aggregator, stream, query.
struct Path {
  std::vector<std::string> stamps;

  [[nodiscard]] std::string name_of(Stretch stretch) const {
    return stamps[stretch.from] + "_to_" + stamps[stretch.to];
  }
  [[nodiscard]] std::string hop_name(size_t hop) const { return name_of({hop, hop + 1}); }
};

/// One row of the latency report.
struct ReportRow {
  const Path& path;
  const WindowTally& tally;
  int64_t start_ms;
  int64_t end_ms;
  Value group;
  Value oldest;  // where the oldest record is
  Duration behind_latest;

  /// Fills an empty record, which then views nothing outside its arena.
  void write_to(Record& record) const;
};

}  // namespace lagline
