#include "pipeline/latency/group_metrics.h"

#include <algorithm>

namespace lagline {
namespace {

constexpr Metric kHopLatency{"lagline_hop_latency_seconds", "Time that records took over one hop."};
constexpr Metric kOldestAge{"lagline_oldest_record_age_seconds",
                            "Age of the last window's oldest record at the window's end, by each stamp."};
constexpr Metric kStatus{"lagline_window_status", "1 for the last window's status, 0 for the others."};
constexpr Metric kBlame{"lagline_window_blame", "1 for the hop that the last window blames, if it blames one."};

double seconds(int64_t millis) { return static_cast<double>(millis) / 1000; }

Labels with(Labels labels, const char* name, std::string_view value) {
  labels.emplace_back(name, value);
  return labels;
}

}  // namespace

Labels GroupMetrics::labels_for(const std::string& monitor, const std::vector<FieldPath>& group_by) {
  constexpr std::array<std::string_view, 8> kOurs{"hop", "stamp",    "status", "cause",
                                                  "le",  "quantile", "job",    "instance"};
  Labels labels{{"monitor", monitor}};
  for (const FieldPath& field : group_by) {
    std::string name = label_name(field.text());
    while (std::ranges::find(kOurs, name) != kOurs.end() ||
           std::ranges::find(labels, name, &Labels::value_type::first) != labels.end()) {
      name.insert(0, "group_");
    }
    labels.emplace_back(name, "");
  }
  return labels;
}

void GroupMetrics::observe(StampTimes times) {
  for (size_t hop = 0; hop < hops_.size(); ++hop) {
    if (!times[hop].is_known() || !times[hop + 1].is_known()) continue;
    // Prometheus takes a sum that falls for a restart, so a hop just below zero counts as zero.
    const int64_t millis = std::max<int64_t>(0, times[hop + 1].ms - times[hop].ms);
    // Records mostly fall where the one before did.
    size_t& bucket = hops_[hop].last_bucket;
    while (bucket < kBoundsMs.size() && millis > kBoundsMs[bucket]) ++bucket;
    while (bucket > 0 && millis <= kBoundsMs[bucket - 1]) --bucket;
    ++hops_[hop].counts[bucket];
    hops_[hop].sum_ms += static_cast<double>(millis);
  }
}

void GroupMetrics::close_window(const WindowTally& tally, Diagnosis diagnosis, int64_t end_ms) {
  diagnosis_ = std::move(diagnosis);
  ages_ms_ = tally.min_stamps;
  for (int64_t& age : ages_ms_) age = age == kNoStamp ? kNoStamp : end_ms - age;
}

void GroupMetrics::collect_delays(const Path& path, const Labels& labels, MetricWriter& out) const {
  std::array<double, kBoundsMs.size()> bounds{};
  std::ranges::transform(kBoundsMs, bounds.begin(), seconds);
  for (size_t hop = 0; hop < hops_.size(); ++hop) {
    out.histogram(kHopLatency, with(labels, "hop", path.hop_name(hop)), bounds, hops_[hop].counts,
                  hops_[hop].sum_ms / 1000);
  }
  for (size_t i = 0; i < ages_ms_.size(); ++i) {
    if (ages_ms_[i] != kNoStamp) out.gauge(kOldestAge, with(labels, "stamp", path.stamps[i]), seconds(ages_ms_[i]));
  }
}

void GroupMetrics::collect_verdict(const Labels& labels, const std::optional<Diagnosis>& stall,
                                   MetricWriter& out) const {
  const std::optional<Diagnosis>& verdict = stall ? stall : diagnosis_;
  if (!verdict) return;
  for (const std::string_view status : kGroupStatusNames) {
    out.gauge(kStatus, with(labels, "status", status), status == name_of(verdict->status) ? 1 : 0);
  }
  if (verdict->blame.empty()) return;
  const Labels with_status = with(labels, "status", name_of(verdict->status));
  out.gauge(kBlame, with(with(with_status, "hop", verdict->blame), "cause", name_of(verdict->cause)), 1);
}

}  // namespace lagline
