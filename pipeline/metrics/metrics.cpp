#include "pipeline/metrics/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>

#include "formats/controls.h"
#include "formats/error.h"
#include "formats/text.h"
#include "pipeline/metrics/user_metric.h"

namespace lagline {

std::string label_name(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(
      name, [](char c) { return !is_word_char(c); }, '_');
  name.erase(0, name.find_first_not_of('_'));
  return name.empty() || is_digit(name[0]) ? "field_" + name : name;
}

struct MetricWriter::Families {
  std::vector<prometheus::MetricFamily> all;

  prometheus::ClientMetric& add(const Metric& metric, prometheus::MetricType type, const Labels& labels) {
    auto family = std::ranges::find(all, metric.name, &prometheus::MetricFamily::name);
    if (family == all.end()) family = all.insert(all.end(), {std::string(metric.name), std::string(metric.help), type});
    prometheus::ClientMetric& sample = family->metric.emplace_back();
    // One byte that is not UTF-8 would make Prometheus refuse the whole scrape, and labels are read in terminals.
    for (const auto& [name, value] : labels) sample.label.push_back({name, with_controls_escaped(value)});
    return sample;
  }
};

MetricWriter::MetricWriter() : families_(std::make_unique<Families>()) {}
MetricWriter::~MetricWriter() = default;

void MetricWriter::counter(const Metric& metric, const Labels& labels, uint64_t value) {
  real_counter(metric, labels, static_cast<double>(value));
}

void MetricWriter::real_counter(const Metric& metric, const Labels& labels, double value) {
  families_->add(metric, prometheus::MetricType::Counter, labels).counter.value = value;
}

void MetricWriter::summary(const Metric& metric, const Labels& labels, uint64_t count, double sum) {
  families_->add(metric, prometheus::MetricType::Summary, labels).summary = {count, sum};
}

void MetricWriter::gauge(const Metric& metric, const Labels& labels, double value) {
  families_->add(metric, prometheus::MetricType::Gauge, labels).gauge.value = value;
}

void MetricWriter::histogram(const Metric& metric, const Labels& labels, std::span<const double> bounds,
                             std::span<const uint64_t> counts, double sum) {
  auto& histogram = families_->add(metric, prometheus::MetricType::Histogram, labels).histogram;
  histogram.sample_sum = sum;
  for (size_t i = 0; i < counts.size(); ++i) {
    histogram.sample_count += counts[i];
    histogram.bucket.push_back(
        {histogram.sample_count, i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
}

std::string MetricWriter::text() const { return prometheus::TextSerializer().Serialize(families_->all); }

UserMetric& Metrics::share(const std::string& name, std::shared_ptr<UserMetric> metric) {
  const auto [entry, is_new] = shared_.emplace(name, metric);
  if (!entry->second->is_like(*metric))
    fail("the metric {} is defined elsewhere with another type or other buckets", name);
  if (is_new) add([metric = std::move(metric)](MetricWriter& out) { metric->collect(out); });
  return *entry->second;
}

std::string Metrics::scrape() const {
  MetricWriter writer;
  for (const Collector& collect : collectors_) collect(writer);
  return writer.text();
}

}  // namespace lagline
