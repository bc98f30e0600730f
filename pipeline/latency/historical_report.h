#pragma once

#include <functional>

#include "pipeline/batch.h"
#include "pipeline/latency/grouping.h"
#include "pipeline/latency/path.h"
#include "pipeline/latency/report_options.h"

namespace lagline {

/// The report over records from the past, whose last stamp is the windows' clock. They may come in any order, as from
/// an export shard by shard, so every window stays open until the end.
class HistoricalReport {
 public:
  struct Place {
    std::string text;  // for messages
    Value fields;
  };
  using Locate = std::function<Place(const RecordPlace&, Arena&)>;

  HistoricalReport(const ReportOptions& options, Path path);

  /// A record without its last stamp counts in the window of the record before it, or else of the next. Throws
  /// Error if there are too many windows to hold.
  void add(const Value& record, StampTimes times, const RecordPlace& place);

  /// Hands `print` the rows of one window at a time, in order. A run of idle windows is one row, and the last run
  /// lasts `until` then, if that is later than the last record.
  void report(std::optional<Instant> until, const Locate& locate, const std::function<void(const Batch&)>& print) const;

  [[nodiscard]] uint64_t overflowed() const { return overflowed_; }

 private:
  using Windows = std::map<int64_t, WindowTally>;  // by start

  static constexpr int64_t kUndated = INT64_MIN;  // in place of a start, until some record has its last stamp

  void date_first_windows();

  const int64_t window_ms_;
  const Path path_;
  const WindowTally empty_;
  Grouping grouping_;
  Grouping::Groups<Windows> groups_;
  int64_t current_start_ms_ = kUndated;
  size_t tallies_ = 0;
  uint64_t overflowed_ = 0;
};

}  // namespace lagline
