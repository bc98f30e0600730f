#pragma once

#include <map>

#include "pipeline/latency/historical_report.h"

namespace lagline {

/// Keeps the slowest of the late records that it is shown.
class SlowestRecords {
 public:
  SlowestRecords(Path path, Limits limits, size_t most) : path_(std::move(path)), limits_(limits), most_(most) {}

  void add(const Value& record, StampTimes times, const RecordPlace& place);

  /// A row for each, the slowest first, with the fields total_ms, hops, place and record.
  [[nodiscard]] Batch rows(const HistoricalReport::Locate& locate) const;
  [[nodiscard]] uint64_t late() const { return late_; }
  [[nodiscard]] uint64_t left_out() const { return late_ - slowest_.size(); }

 private:
  struct Kept {
    std::string packed;
    std::vector<StampTime> times;
    RecordPlace place;
  };

  const Path path_;
  const Limits limits_;
  const size_t most_;
  std::multimap<int64_t, Kept, std::greater<>> slowest_;  // by total
  uint64_t late_ = 0;
};

}  // namespace lagline
