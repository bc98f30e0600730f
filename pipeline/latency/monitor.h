#pragma once

#include <mutex>

#include "pipeline/latency/circumstances.h"
#include "pipeline/latency/group_metrics.h"
#include "pipeline/latency/grouping.h"
#include "pipeline/latency/overview.h"
#include "pipeline/latency/report_options.h"
#include "pipeline/stream/consumer.h"
#include "pipeline/stream/query.h"

namespace lagline {

struct MonitorOptions {
  std::string tag;
  ReportOptions report;
  Duration forget_after;
  std::vector<std::string> ignore_waiting_in;

  static void describe(Schema<MonitorOptions>& s);
  void configure(const Setup& setup) const;
};

/// The latency report as a query: one row for each window and group.
class Monitor final : public Query {
 public:
  Monitor(MonitorOptions options, std::string name, const Consumer& consumer, const Setup& setup);

  [[nodiscard]] FieldSelection fields() const override { return options_.report.fields(); }
  void process(std::span<const StreamRecord> records, Instant now, Outbox& out) override;
  void advance(Instant now, Outbox& out) override;
  [[nodiscard]] std::optional<Instant> next_deadline() const override;
  void finish(Outbox& out) override;

  [[nodiscard]] std::string fingerprint() const override;
  void save(ByteWriter& out) const override;
  void restore(ByteReader& in) override;
  [[nodiscard]] std::optional<Instant> oldest_open() const override;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& stream_name() const { return viewpoint_.stream; }
  [[nodiscard]] const ReportOptions& report_options() const { return options_.report; }

  // Any thread may call these. While the monitor is itself blocked, they judge what is waiting on their own.
  void collect(MetricWriter& out) const;
  /// The worst group's.
  [[nodiscard]] Diagnosis verdict() const;
  /// Its settings and its Overview.
  void write_to(Record& out) const;

 private:
  struct Group {
    explicit Group(const WindowTally& empty) : tally(empty), metrics(empty.min_stamps.size()) {}

    WindowTally tally;
    GroupMetrics metrics;
    std::optional<Instant> last_heard;
  };

  Passage read_stamp(const Stamp& stamp, const StreamRecord& record, SecondMemo& memo);
  void close_window(int64_t end_ms, Outbox& out);
  void forget_silent_groups(Instant end);
  [[nodiscard]] int64_t end_of_open_window() const;
  /// A stall that no row can tell of yet, since the window is long or the monitor itself is blocked.
  [[nodiscard]] std::optional<Diagnosis> stall_before_its_row() const;

  const MonitorOptions options_;
  const std::string name_;
  const Consumer& consumer_;
  Reporter& reporter_;
  const Clock& clock_;
  const Path path_;
  const Circumstances::Viewpoint viewpoint_;
  const WindowTally empty_;
  Grouping grouping_;
  bool just_restored_ = false;

  mutable std::mutex mutex_;  // keeps other threads out while what follows changes
  Grouping::Groups<Group> groups_;
  Group nobody_;  // reported on while there is no group
  std::optional<int64_t> window_start_ms_;
  Overview overview_;
};

}  // namespace lagline
