#pragma once

#include <functional>

#include "pipeline/batch.h"
#include "pipeline/latency/grouping.h"
#include "pipeline/latency/path.h"
#include "pipeline/latency/report_options.h"
#include "pipeline/latency/tally_file.h"

namespace lagline {

/// The report over records from the past, whose last stamp is the windows' clock. They may come in any order, as from
/// an export shard by shard, so no window is whole until the end. Until then its tally waits in a file.
class HistoricalReport {
 public:
  struct Place {
    std::string text;  // for messages
    Value fields;
  };
  using Locate = std::function<Place(const RecordPlace&, Arena&)>;

  HistoricalReport(const ReportOptions& options, Path path);

  /// A record without its last stamp counts in the window of the record before it, or else of the next. Throws Error.
  void add(const Value& record, StampTimes times, const RecordPlace& place);

  /// Hands `print` the rows of one window at a time, in order. A run of idle windows is one row, and the last run
  /// lasts `until` then, if that is later than the last record. Call it once.
  void report(std::optional<Instant> until, const Locate& locate, const std::function<void(const Batch&)>& print);

  [[nodiscard]] uint64_t overflowed() const { return overflowed_; }

 private:
  struct Group {
    size_t number;                           // in the order in which they were first seen
    std::map<int64_t, WindowTally> windows;  // those in memory, by start
  };

  static constexpr int64_t kUndated = INT64_MIN;  // in place of a start, until some record has its last stamp

  void date_first_windows();
  /// Moves the tallies to the file as one more run, which is sorted by group and start.
  void spill(std::optional<int64_t> kept_start_ms);
  /// Merges the runs into one in `merged`, and returns where each group's windows start in it, and where they all end.
  std::vector<uint64_t> merge_runs(TallyFile& merged);

  const int64_t window_ms_;
  const Path path_;
  const WindowTally empty_;
  Grouping grouping_;
  Grouping::Groups<Group> groups_;
  std::vector<Group*> groups_by_number_;
  TallyFile runs_;
  std::vector<uint64_t> run_ends_;
  int64_t current_start_ms_ = kUndated;
  size_t new_tallies_ = 0;  // since the last run
  int64_t last_start_ms_ = kUndated;
  uint64_t overflowed_ = 0;
};

}  // namespace lagline
