#include "pipeline/latency/group_metrics.h"

#include <algorithm>

namespace lagline {
namespace {

constexpr Metric kHopLatency{"lagline_hop_latency_seconds", "Time that records took over one hop."};
constexpr Metric kOldestAge{"lagline_oldest_record_age_seconds",
                            "Age of the last window's oldest record at the window's end, by each stamp."};
constexpr Metric kStatus{"lagline_window_status", "1 for the last window's status, 0 for the others."};

double seconds(int64_t millis) { return static_cast<double>(millis) / 1000; }

}  // namespace

void GroupMetrics::observe(std::span<const int64_t> stamps) {
  for (size_t hop = 0; hop < hops_.size(); ++hop) {
    if (stamps[hop] == kNoStamp || stamps[hop + 1] == kNoStamp) continue;
    // Prometheus takes a sum that falls for a restart, so a hop just below zero counts as zero.
    const int64_t millis = std::max<int64_t>(0, stamps[hop + 1] - stamps[hop]);
    ++hops_[hop].counts[std::ranges::lower_bound(kBoundsMs, millis) - kBoundsMs.begin()];
    hops_[hop].sum_ms += static_cast<double>(millis);
  }
}

void GroupMetrics::close_window(const WindowTally& tally, int64_t end_ms) {
  status_ = tally.finding().status;
  ages_ms_ = tally.min_stamps;
  for (int64_t& age : ages_ms_) age = age == kNoStamp ? kNoStamp : end_ms - age;
}

void GroupMetrics::collect(const Path& path, const Labels& labels, MetricWriter& out) const {
  const auto with = [&](const char* name, std::string_view value) {
    Labels all = labels;
    all.emplace_back(name, value);
    return all;
  };
  std::array<double, kBoundsMs.size()> bounds{};
  std::ranges::transform(kBoundsMs, bounds.begin(), seconds);
  for (size_t hop = 0; hop < hops_.size(); ++hop) {
    out.histogram(kHopLatency, with("hop", path.hop_name(hop)), bounds, hops_[hop].counts, hops_[hop].sum_ms / 1000);
  }
  for (size_t i = 0; i < ages_ms_.size(); ++i) {
    if (ages_ms_[i] != kNoStamp) out.gauge(kOldestAge, with("stamp", path.stamps[i]), seconds(ages_ms_[i]));
  }
  for (size_t i = 0; status_ && i < kStatusNames.size(); ++i) {
    out.gauge(kStatus, with("status", kStatusNames[i]), static_cast<Status>(i) == *status_ ? 1 : 0);
  }
}

}  // namespace lagline
