#pragma once

#include <map>
#include <mutex>

#include "pipeline/latency/group_metrics.h"
#include "pipeline/latency/stamp.h"
#include "pipeline/stream/consumer.h"
#include "pipeline/stream/query.h"

namespace lagline {

struct MonitorOptions {
  std::string tag;
  Duration window;
  Duration threshold;
  Duration skew_tolerance;
  std::vector<FieldPath> group_by;
  int64_t max_groups = 0;
  Duration forget_after;
  std::vector<Stamp> stamps;

  static void describe(Schema<MonitorOptions>& s);
  void configure(const Setup& setup) const;
};

/// The latency report as a query: one row for each window and group.
class Monitor final : public Query {
 public:
  Monitor(MonitorOptions options, std::string name, const Consumer& consumer, Reporter& reporter);

  [[nodiscard]] FieldSelection fields() const override;
  void process(std::span<const StreamRecord> records, Instant now, Outbox& out) override;
  void advance(Instant now, Outbox& out) override;
  [[nodiscard]] std::optional<Instant> next_deadline() const override;
  void finish(Outbox& out) override;

  [[nodiscard]] std::string fingerprint() const override;
  void save(ByteWriter& out) const override;
  void restore(ByteReader& in) override;
  [[nodiscard]] std::optional<Instant> oldest_open() const override;

  /// Any thread may call it.
  void collect(MetricWriter& out) const;

 private:
  struct Group {
    explicit Group(size_t stamp_count) : tally(stamp_count), metrics(stamp_count) {}

    WindowTally tally;
    GroupMetrics metrics;
    int64_t last_heard_ms = 0;
  };
  /// By the group's values, packed one after another.
  using Groups = std::map<std::string, Group, std::less<>>;

  int64_t read_stamp(const Stamp& stamp, const StreamRecord& record);
  Group& group_of(const Value& data);
  Value unpack_group(std::string_view key, Arena& arena) const;
  void close_window(int64_t end_ms, Outbox& out);
  void add_row(Value group, const WindowTally& tally, int64_t end_ms, Duration lag, Batch& batch) const;

  const MonitorOptions options_;
  const std::string name_;
  const Consumer& consumer_;
  Reporter& reporter_;
  Path path_;
  const int64_t window_ms_;

  mutable std::mutex mutex_;  // keeps collect() out while the groups change
  Groups groups_;
  std::optional<int64_t> window_start_ms_;
  bool just_restored_ = false;
  ByteWriter key_;
};

}  // namespace lagline
