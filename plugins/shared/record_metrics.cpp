#include "plugins/shared/record_metrics.h"

#include <algorithm>
#include <cmath>

#include "formats/controls.h"
#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kLongestLabelValue = 256;

}  // namespace

void MetricSection::describe(Schema<MetricSection>& s) {
  s.option("name", &MetricSection::name).required().help("The metric's name. Several plugins may feed one.");
  s.option("desc", &MetricSection::desc).required().help("Its help text.");
  s.option("type", &MetricSection::type)
      .required()
      .one_of({"counter", "gauge", "summary", "histogram"})
      .help("A summary has a sum and a count.");
  s.option("key", &MetricSection::key).help("The field with the number. Without it, a counter counts records.");
  s.option("buckets", &MetricSection::buckets)
      .defaults_to("0.005,0.01,0.025,0.05,0.1,0.25,0.5,1,2.5,5,10")
      .help("A histogram's upper bounds, rising.");
  s.section("labels", &MetricSection::label_sections).help("Labels beside the plugin's.");
}

void MetricSection::configure(const Setup& setup) {
  const auto is_allowed = [](char c) { return is_word_char(c) || c == ':'; };
  if (name.empty() || is_digit(name[0]) || !std::ranges::all_of(name, is_allowed) || name.starts_with("lagline_")) {
    fail_at(setup.where("name"), "a metric's name is letters, digits, _ and :, and starts with no digit or lagline_");
  }
  if (!key && type != UserMetric::Type::Counter) fail("only a counter can do without a key");
  std::vector<double> bounds;
  for (const std::string& text : type == UserMetric::Type::Histogram ? buckets : std::vector<std::string>()) {
    const std::optional<double> bound = parse_real(text);
    if (!bound || !std::isfinite(*bound) || (!bounds.empty() && *bound <= bounds.back())) {
      fail_at(setup.where("buckets"), "buckets: \"{}\" is not a number above the one before", printable(text));
    }
    bounds.push_back(*bound);
  }
  metric = located_at(setup.where("name"), [&] {
    return &setup.metrics().share(name, std::make_shared<UserMetric>(name, desc, type, std::move(bounds)));
  });
}

void RecordMetrics::describe(Schema<RecordMetrics>& s) {
  s.from_fluentd();
  s.section("metric", &RecordMetrics::metrics_).help("A metric, with at most 10,000 series.");
  s.section("labels", &RecordMetrics::label_sections_)
      .help(
          "Labels of every metric. A value is `$.a.b`, or text with ${field}, ${tag}, ${tag_parts[N]} and "
          "${hostname}.");
}

void RecordMetrics::configure(const Setup& setup) {
  reporter_ = &setup.reporter();
  for (MetricSection& each : metrics_) {
    each.labels.add(label_sections_, TextTemplate::Extras::Fields);
    each.labels.add(each.label_sections, TextTemplate::Extras::Fields);
  }
}

void RecordMetrics::measure(const Batch& batch) const {
  Labels labels;
  for (const MetricSection& each : metrics_) {
    for (const Record& record : batch.records) {
      const std::optional<double> number = each.key ? number_in(record, each) : 1;
      if (!number) continue;
      each.labels.expand({batch.tag, record.object()}, labels);
      // Two values that a scrape would show alike must be one series.
      for (auto& label : labels) label.second = with_controls_escaped(utf8_prefix(label.second, kLongestLabelValue));
      if (each.metric->observe(labels, *number)) continue;
      reporter_->count_event("series_overflow", 1, [&] {
        return fmt::format("{} has {} series, and takes no new ones", each.name, UserMetric::kMaxSeries);
      });
    }
  }
}

std::optional<double> RecordMetrics::number_in(const Record& record, const MetricSection& each) const {
  const Value* value = each.key->find(record);
  if (value == nullptr || value->is_null()) return std::nullopt;
  const std::optional<double> number = value->is_integer() ? static_cast<double>(value->as_integer())
                                       : value->is_real()  ? value->as_real()
                                                           : parse_real(to_text(*value));
  if (number && std::isfinite(*number) && (*number >= 0 || each.type != UserMetric::Type::Counter)) return number;
  reporter_->count_event("bad_metric_value", 1, [&] {
    return fmt::format("{} cannot take {} = {}", each.name, each.key->text(), printable(to_json(*value)));
  });
  return std::nullopt;
}

}  // namespace lagline
