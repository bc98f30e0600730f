#pragma once

#include <string>
#include <vector>

#include "pipeline/latency/window_tally.h"

namespace lagline {

/// The names along a pipeline's path, such as event, aggregator, stream, query.
struct Path {
  std::vector<std::string> stamps;

  [[nodiscard]] std::string name_of(HopRange range) const { return stamps[range.from] + "_to_" + stamps[range.to]; }
  [[nodiscard]] std::string hop_name(size_t hop) const { return name_of({hop, hop + 1}); }
  [[nodiscard]] std::vector<std::string> hop_names() const {
    std::vector<std::string> names;
    for (size_t hop = 0; hop + 1 < stamps.size(); ++hop) names.push_back(hop_name(hop));
    return names;
  }

  // In a daemon's report, where the last two stamps are stream and query.
  [[nodiscard]] size_t stream() const { return stamps.size() - 2; }
  [[nodiscard]] std::string first_hop() const { return stream() > 0 ? hop_name(0) : hop_into_stream(); }
  [[nodiscard]] std::string hop_into_stream() const {
    return stream() > 0 ? hop_name(stream() - 1) : "source_to_stream";
  }
  [[nodiscard]] std::string hop_out_of_stream() const { return hop_name(stream()); }
};

}  // namespace lagline
