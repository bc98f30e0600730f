#pragma once

#include <mutex>

#include "pipeline/latency/backpressure_analysis.h"
#include "pipeline/latency/group_incidents.h"
#include "pipeline/latency/group_metrics.h"
#include "pipeline/latency/grouping.h"
#include "pipeline/latency/monitor_options.h"
#include "pipeline/latency/overview.h"
#include "pipeline/latency/shared_report.h"
#include "pipeline/stream/consumer.h"
#include "pipeline/stream/query.h"

namespace lagline {

/// The latency report as a query: one row for each window and group.
class Monitor final : public Query {
 public:
  Monitor(MonitorOptions options, std::string name, const Consumer& consumer, IncidentLog& incidents,
          const Setup& setup);

  [[nodiscard]] FieldSelection fields() const override { return options_.report.fields(); }
  void process(std::span<const StreamRecord> records, Instant now, Outbox& out) override;
  void advance(Instant now, Outbox& out) override;
  [[nodiscard]] std::optional<Instant> next_deadline() const override;
  void finish(Outbox& out) override;
  void rewind(Instant from, Instant to, Outbox& out) override;
  [[nodiscard]] std::optional<Duration> shortest_window() const override { return options_.report.window; }

  [[nodiscard]] std::optional<Instant> oldest_open() const override;
  [[nodiscard]] History history() const override;
  void save(ByteWriter& out) override;
  void save_progress(ByteWriter& out) override;
  std::optional<Instant> restore(const Saved& saved) override;
  void end_rebuild() override {}
  void resume(Instant /*now*/, Outbox& /*out*/) override { is_recovering_ = is_window_held_ = false; }

  /// Merges its windows with those of the other workers of its consumer group.
  void share_through(std::unique_ptr<Broadcast> broadcast);
  /// Call it before the last checkpoint. It may take a few seconds.
  void await_receipts();
  /// Call it once the last rows are committed.
  void stop_sharing();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& stream_name() const { return context_.stream; }
  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const ReportOptions& report_options() const { return options_.report; }

  // Any thread may call these. While the monitor is itself blocked, they judge what is waiting on their own.
  void collect(MetricWriter& out) const;
  /// The worst group's.
  [[nodiscard]] Diagnosis verdict() const;
  /// Its settings and its Overview.
  void write_to(Record& out) const;
  /// As GroupTable::write_to(), and sets the field group_by.
  void write_groups_to(Record& out, std::string_view search, size_t most) const;
  /// Only for its histories, unless no task has started.
  [[nodiscard]] Overview& overview() { return overview_; }
  [[nodiscard]] const Overview& overview() const { return overview_; }
  /// Of its incidents.
  [[nodiscard]] const std::string& scope() const { return incidents_.scope(); }
  /// Has it forget the group of this name when the window ends. False if there is none.
  bool forget(std::string_view name);

 private:
  struct Group {
    explicit Group(const WindowTally& empty) : tally(empty), metrics(empty.min_stamps.size()) {}

    WindowTally tally;
    GroupMetrics metrics;
    std::optional<Instant> last_heard;
    std::optional<size_t> tag_hash;     // of its last record
    uint64_t estimated_times = 0;       // in this window, where the first stamp is the event time
    int64_t slow_floor_ms = INT64_MIN;  // as SlowRecordLog's
    bool is_from_last_run = false;
    bool is_to_be_forgotten = false;
  };

  /// Of the options that the saved tallies depend on.
  [[nodiscard]] uint64_t fingerprint() const;
  void restore_groups(ByteReader& in);
  [[nodiscard]] Duration wall_clock_lead(Instant now) const;
  StampTime read_stamp(const Stamp& stamp, const StreamRecord& record, SameSecondCache& memo);
  int64_t keep_slow_record(const std::string& key, const StreamRecord& record, StampTimes times);
  void close_window(int64_t end_ms, Duration wall_lead, Outbox& out);
  ClosedWindow judge_window(int64_t end_ms, Duration wall_lead);
  void publish(const std::vector<SharedReport::Outcome>& outcomes, Duration wall_lead, Outbox& out);
  void publish(const SharedReport::Outcome& outcome, Duration wall_lead, Outbox& out);
  [[nodiscard]] std::optional<Instant> end_of_window() const;
  [[nodiscard]] BackpressureAnalysis::Group facts_of(const Group& group, Duration wall_lead) const;
  [[nodiscard]] Diagnosis judge(const Group& group, const BackpressureAnalysis& analysis, Instant end,
                                Duration wall_lead) const;
  void forget_silent_groups(const BackpressureAnalysis& analysis, Instant end, Duration wall_lead);
  [[nodiscard]] int64_t end_of_open_window() const;
  /// The stalls that no row can report yet, since the window is long or the monitor itself is blocked.
  [[nodiscard]] LiveStalls live_stalls() const;
  /// The records of the open window. Other threads need the lock for it.
  [[nodiscard]] uint64_t open_count() const;
  /// It needs the lock.
  [[nodiscard]] Diagnosis verdict_with(const LiveStalls& stalls) const;

  const MonitorOptions options_;
  const std::string name_;
  const Consumer& consumer_;
  Reporter& reporter_;
  const Clock& clock_;
  const Path path_;
  const BackpressureAnalysis::Context context_;
  const WindowTally empty_;
  Grouping grouping_;
  std::optional<SharedReport> shared_;
  bool just_restored_ = false;
  bool is_recovering_ = false;
  bool is_window_held_ = false;  // while recovering: it is the one that was open last, so earlier records are counted

  mutable std::mutex mutex_;  // keeps other threads out while what follows changes
  Grouping::Groups<Group> groups_;
  Group nobody_;  // reported on while there is no group, and for a stall that is no group's
  bool nobody_has_a_row_ = false;
  std::optional<int64_t> window_start_ms_;
  GroupIncidents incidents_;
  Overview overview_;
  SlowRecordLog& slow_records_;
  uint64_t slow_period_ = 0;  // that the groups' floors are of
};

}  // namespace lagline
