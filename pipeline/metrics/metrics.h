#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lagline {

class UserMetric;

struct Metric {
  std::string_view name;
  std::string_view help;
};

/// Values may be any text. Names must be valid; see label_name().
using Labels = std::vector<std::pair<std::string, std::string>>;

/// `text` with whatever Prometheus does not allow in a label's name replaced by underscores.
std::string label_name(std::string_view text);

/// Gathers the samples of one scrape.
class MetricWriter {
 public:
  MetricWriter();
  ~MetricWriter();

  void counter(const Metric& metric, const Labels& labels, uint64_t value);
  void real_counter(const Metric& metric, const Labels& labels, double value);
  void summary(const Metric& metric, const Labels& labels, uint64_t count, double sum);
  void gauge(const Metric& metric, const Labels& labels, double value);
  /// `counts` has one entry for each upper bound and one for all that is above; they are not cumulative.
  void histogram(const Metric& metric, const Labels& labels, std::span<const double> bounds,
                 std::span<const uint64_t> counts, double sum);

  /// In Prometheus's text format.
  [[nodiscard]] std::string text() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

/// Whoever has figures adds a collector while the config loads. Collectors run on the thread that serves a scrape,
/// and only once every plugin has started.
class Metrics {
 public:
  using Collector = std::function<void(MetricWriter&)>;

  void add(Collector collector) { collectors_.push_back(std::move(collector)); }
  /// The one metric of this name, which is `metric` unless a plugin has defined it before. Throws Error if they differ.
  UserMetric& share(const std::string& name, std::shared_ptr<UserMetric> metric);
  [[nodiscard]] std::string scrape() const;

 private:
  std::vector<Collector> collectors_;
  std::map<std::string, std::shared_ptr<UserMetric>> shared_;
};

}  // namespace lagline
