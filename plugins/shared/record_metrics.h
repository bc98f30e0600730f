#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/batch.h"
#include "pipeline/metrics/user_metric.h"
#include "pipeline/schema/schema.h"
#include "plugins/shared/metric_labels.h"

namespace lagline {

/// A <metric> section.
struct MetricSection {
  std::string name;
  std::string desc;
  UserMetric::Type type = UserMetric::Type::Counter;
  std::optional<FieldPath> key;
  std::vector<std::string> buckets;
  std::vector<Section> label_sections;

  MetricLabels labels;
  UserMetric* metric = nullptr;

  static void describe(Schema<MetricSection>& s);
  void configure(const Setup& setup);
};

/// What prometheus does with records, as a filter and as an output.
class RecordMetrics {
 public:
  static void describe(Schema<RecordMetrics>& s);
  void configure(const Setup& setup);

 protected:
  void measure(const Batch& batch) const;

 private:
  [[nodiscard]] std::optional<double> number_in(const Record& record, const MetricSection& each) const;

  std::vector<MetricSection> metrics_;
  std::vector<Section> label_sections_;
  Reporter* reporter_ = nullptr;
};

}  // namespace lagline
