#include "pipeline/metrics/user_metric.h"

#include <algorithm>

namespace lagline {

bool UserMetric::observe(const Labels& labels, double value) {
  const std::lock_guard lock(mutex_);
  auto found = series_.find(labels);
  if (found == series_.end()) {
    if (series_.size() == kMaxSeries) return false;
    found = series_.emplace(labels, Series{0, std::vector<uint64_t>(bounds_.size() + 1)}).first;
  }
  Series& series = found->second;
  series.value = type_ == Type::Gauge ? value : series.value + value;
  ++series.counts[std::ranges::lower_bound(bounds_, value) - bounds_.begin()];
  return true;
}

void UserMetric::collect(MetricWriter& out) const {
  const Metric metric{name_, help_};
  const std::lock_guard lock(mutex_);
  for (const auto& [labels, series] : series_) {
    switch (type_) {
      case Type::Counter: out.real_counter(metric, labels, series.value); break;
      case Type::Gauge: out.gauge(metric, labels, series.value); break;
      case Type::Summary: out.summary(metric, labels, series.counts.front(), series.value); break;
      case Type::Histogram: out.histogram(metric, labels, bounds_, series.counts, series.value); break;
    }
  }
}

}  // namespace lagline
