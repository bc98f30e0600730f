// The sources that add fluentd's own metric names to what the prometheus source serves.

#include "pipeline/buffer/figures.h"
#include "plugins/input/monitoring/plugin_status.h"
#include "plugins/input/tail/tail_stats.h"
#include "plugins/shared/metric_labels.h"

namespace lagline {
namespace {

/// One of monitor_agent's fields as a metric.
struct Export {
  std::string_view field;
  std::string_view suffix;
  std::string_view help;
  bool is_total = false;
};

constexpr Export kQueueLength{"buffer_queue_length", "buffer_queue_length", "Chunks that are queued."};
constexpr Export kTotalBytes{"buffer_total_queued_size", "buffer_total_bytes", "Bytes in the buffer."};
constexpr Export kNewest{"buffer_newest_timekey", "buffer_newest_timekey", "The newest time slot in the buffer."};
constexpr Export kOldest{"buffer_oldest_timekey", "buffer_oldest_timekey", "The oldest time slot in the buffer."};
constexpr Export kRetries{"retry_count", "retry_count", "Sends that failed.", true};

class PrometheusMonitor : public Source {
 public:
  static void describe(Schema<PrometheusMonitor>& s) {
    s.from_fluentd();
    s.option("interval", &PrometheusMonitor::interval_)
        .help("The most that a figure may be out of date. They are read at each scrape, which meets any.");
    s.section("labels", &PrometheusMonitor::sections_)
        .help("Further labels. Values may hold ${hostname} and ${worker_id}.");
  }

  void configure(const Setup& setup) {
    const std::string& type = setup.reporter().type();
    setup.claim("the place of " + type, "one is enough");
    MetricLabels labels;
    labels.add(sections_, TextTemplate::Extras::NoTag);
    labels.expand({}, labels_);
    setup.metrics().add([this, &components = setup.components()](MetricWriter& out) {
      for (const Reporter& plugin : components.plugins) collect(plugin, components, out);
    });
  }

  void start(Emitter& /*emitter*/) override {}
  Duration poll() override { return kSleepUntilWoken; }
  [[nodiscard]] std::vector<std::string> tags() const override { return {}; }

 protected:
  virtual void collect(const Reporter& plugin, const ComponentRegistry& components, MetricWriter& out) const = 0;

  [[nodiscard]] Labels labels_with(Labels own) const {
    for (const auto& label : labels_) {
      if (std::ranges::find(own, label.first, &Labels::value_type::first) == own.end()) own.push_back(label);
    }
    return own;
  }

  static void export_fields(const Reporter& plugin, const ComponentRegistry& components, std::string_view prefix,
                            std::span<const Export> exports, const Labels& labels, bool as_gauges, MetricWriter& out) {
    Arena arena;
    Record status(arena, {});
    write_plugin_status(plugin, components, {}, status);
    for (const Export& each : exports) {
      const Value* value = status.find(each.field);
      if (value == nullptr || value->is_null()) continue;
      const std::string name = fmt::format("{}{}", prefix, each.suffix);
      if (each.is_total && !as_gauges) {
        out.counter({name, each.help}, labels, value->as_integer());
      } else {
        out.gauge({name, each.help}, labels,
                  value->is_real() ? value->as_real() : static_cast<double>(value->as_integer()));
      }
    }
  }

 private:
  std::optional<Duration> interval_;
  std::vector<Section> sections_;
  Labels labels_;
};

struct StatusMonitor final : PrometheusMonitor {
  static void describe(Schema<StatusMonitor>& s) {
    s.summary("Adds the metrics fluentd_status_*: each output's queue and retries.");
    s.include_base<PrometheusMonitor>();
  }

  void collect(const Reporter& plugin, const ComponentRegistry& components, MetricWriter& out) const override {
    const Labels labels =
        labels_with({{"plugin_id", plugin.id()}, {"plugin_category", plugin.category()}, {"type", plugin.type()}});
    export_fields(plugin, components, "fluentd_status_",
                  std::array{kQueueLength, kTotalBytes, kRetries, kNewest, kOldest}, labels, true, out);
  }
};

struct OutputMonitor final : PrometheusMonitor {
  bool gauge_all = true;

  static void describe(Schema<OutputMonitor>& s) {
    s.summary("Adds the metrics fluentd_output_status_*: each output's buffer, sends and retries.");
    s.include_base<PrometheusMonitor>();
    s.option("gauge_all", &OutputMonitor::gauge_all).defaults_to("true").help("If false, running totals are counters.");
  }

  void collect(const Reporter& plugin, const ComponentRegistry& components, MetricWriter& out) const override {
    static constexpr auto kExports = std::to_array<Export>({
        kQueueLength,
        kTotalBytes,
        kNewest,
        kOldest,
        kRetries,
        {"buffer_stage_length", "buffer_stage_length", "Chunks that still take records."},
        {"buffer_stage_byte_size", "buffer_stage_byte_size", "Bytes in the chunks that still take records."},
        {"buffer_queue_byte_size", "buffer_queue_byte_size", "Bytes in queued chunks."},
        {"buffer_available_buffer_space_ratios", "buffer_available_space_ratio", "Percent of the buffer that is free."},
        {"retry_count", "num_errors", "Sends that failed.", true},
        {"emit_count", "emit_count", "Batches taken in.", true},
        {"emit_records", "emit_records", "Records taken in.", true},
        {"write_count", "write_count", "Sends begun.", true},
        {"rollback_count", "rollback_count", "Chunks put back in the queue."},
        {"flush_time_count", "flush_time_count", "Milliseconds spent sending.", true},
        {"slow_flush_count", "slow_flush_count", "Sends that were slow.", true},
    });
    if (plugin.category() != "output") return;
    const Labels labels = labels_with({{"plugin_id", plugin.id()}, {"type", plugin.type()}});
    export_fields(plugin, components, "fluentd_output_status_", kExports, labels, gauge_all, out);
    const auto* buffer = components.buffer_of(plugin);
    const auto retry = buffer != nullptr ? buffer->figures().retry : std::nullopt;
    out.gauge({"fluentd_output_status_retry_wait", "Seconds from the first failure to the next try."}, labels,
              retry ? to_seconds(retry->next_time - retry->start) : 0);
  }
};

struct TailMonitor final : PrometheusMonitor {
  static void describe(Schema<TailMonitor>& s) {
    s.summary("Adds the metrics fluentd_tail_file_*: each followed file's position.");
    s.include_base<PrometheusMonitor>();
  }

  void collect(const Reporter& plugin, const ComponentRegistry& components, MetricWriter& out) const override {
    const auto* tail = tail_of(plugin, components);
    if (tail == nullptr) return;
    const TailStats figures = tail->figures();
    // A rotated file that is still being read has its successor's path, and the later entry is the successor's.
    std::map<std::string_view, const TailStats::File*> by_path;
    for (const TailStats::File& file : figures.files) by_path[file.path] = &file;
    for (const auto& [path, file] : by_path) {
      const Labels labels = labels_with({{"plugin_id", plugin.id()}, {"type", plugin.type()}, {"path", file->path}});
      const auto gauge = [&](const Metric& metric, uint64_t value) {
        out.gauge(metric, labels, static_cast<double>(value));
      };
      gauge({"fluentd_tail_file_position", "How far the file has been read."}, file->position);
      gauge({"fluentd_tail_file_inode", "The file's inode."}, file->inode);
      gauge({"fluentd_tail_file_opened", "Files that the source has opened."}, figures.opened);
      gauge({"fluentd_tail_file_closed", "Files that the source has closed."}, figures.closed);
      gauge({"fluentd_tail_file_rotated", "Rotations that the source has seen."}, figures.rotated);
      gauge({"fluentd_tail_file_throttled", "Times that the source has held back."}, figures.throttled);
    }
  }
};

const Register<StatusMonitor> status_registered{"prometheus_monitor"};
const Register<OutputMonitor> output_registered{"prometheus_output_monitor"};
const Register<TailMonitor> tail_registered{"prometheus_tail_monitor"};

}  // namespace
}  // namespace lagline
