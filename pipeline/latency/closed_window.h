#pragma once

#include <map>
#include <set>

#include "pipeline/latency/grouping.h"
#include "pipeline/latency/report.h"

namespace lagline {

/// One window of a report, as one worker or several together have judged it.
struct ClosedWindow {
  struct Group {
    WindowTally tally;
    Diagnosis diagnosis;
    /// Where several workers have the group: the tally of the one whose diagnosis it is.
    std::optional<WindowTally> evidence;
  };

  int64_t start_ms = 0;
  int64_t end_ms = 0;
  Duration lag{};
  std::map<std::string, Group> groups;  // by Grouping's key; "" is for what concerns no one group

  // Only in a report that workers share.
  std::vector<std::string> workers;  // their node names
  std::set<uint32_t> shards;         // those that they were reading at the end

  /// Adds the figures. Each group takes the worse diagnosis, so that one worker's delay does not vanish in the sum.
  void merge(const ClosedWindow& other);
  [[nodiscard]] bool has_records() const;
  /// In the order of the groups' values, and last the one that is no group's. They view this and `arena`.
  [[nodiscard]] std::vector<ReportRow> rows(const Path& path, const Grouping& grouping, const Stream& stream,
                                            Arena& arena) const;

  /// For one worker's window.
  void save(ByteWriter& out) const;
  /// Throws Error.
  static ClosedWindow restore(ByteReader& in, const WindowTally& empty, const Grouping& grouping);
};

}  // namespace lagline
