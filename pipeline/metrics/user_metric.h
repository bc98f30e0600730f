#pragma once

#include <map>
#include <mutex>

#include "pipeline/metrics/metrics.h"

namespace lagline {

/// A metric that a config defines, and records feed. Any thread may use it.
class UserMetric {
 public:
  enum class Type { Counter, Gauge, Summary, Histogram };

  /// Label values come from records, so their combinations need a bound.
  static constexpr size_t kMaxSeries = 10'000;

  UserMetric(std::string name, std::string help, Type type, std::vector<double> bounds)
      : name_(std::move(name)), help_(std::move(help)), type_(type), bounds_(std::move(bounds)) {}

  [[nodiscard]] bool is_like(const UserMetric& other) const { return type_ == other.type_ && bounds_ == other.bounds_; }

  /// False if the labels would make one series too many.
  bool observe(const Labels& labels, double value);
  void collect(MetricWriter& out) const;

 private:
  struct Series {
    double value = 0;  // a gauge's last, or else the sum
    std::vector<uint64_t> counts;
  };

  const std::string name_;
  const std::string help_;
  const Type type_;
  const std::vector<double> bounds_;
  mutable std::mutex mutex_;
  std::map<Labels, Series> series_;
};

}  // namespace lagline
