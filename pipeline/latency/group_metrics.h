#pragma once

#include "formats/field_path.h"
#include "pipeline/latency/diagnosis.h"
#include "pipeline/metrics/metrics.h"

namespace lagline {

/// One group's figures for Prometheus: hop times since the daemon started, and the last closed window's verdict.
class GroupMetrics {
 public:
  explicit GroupMetrics(size_t stamp_count) : hops_(stamp_count - 1) {}

  /// `monitor`, then a label without a value for each field, under a name that no other label has.
  static Labels labels_for(const std::string& monitor, const std::vector<FieldPath>& group_by);

  void observe(StampTimes times);
  void close_window(const WindowTally& tally, Diagnosis diagnosis, int64_t end_ms);
  [[nodiscard]] const std::optional<Diagnosis>& diagnosis() const { return diagnosis_; }

  void collect_delays(const Path& path, const Labels& labels, MetricWriter& out) const;
  /// A `stall` stands in for the last window's verdict.
  void collect_verdict(const Labels& labels, const std::optional<Diagnosis>& stall, MetricWriter& out) const;

 private:
  static constexpr std::array<int64_t, 22> kBoundsMs{
      1,     2,      5,      10,     25,      50,      100,     250,       500,       1000,       2500,
      5'000, 10'000, 30'000, 60'000, 120'000, 300'000, 900'000, 1'800'000, 3'600'000, 21'600'000, 86'400'000};

  struct Histogram {
    std::array<uint64_t, kBoundsMs.size() + 1> counts{};
    double sum_ms = 0;
    size_t last_bucket = 0;
  };

  std::vector<Histogram> hops_;
  std::optional<Diagnosis> diagnosis_;
  std::vector<int64_t> ages_ms_;
};

}  // namespace lagline
