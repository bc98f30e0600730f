#pragma once

// In the journal, beside the entries of its parts:
//
//   alive   a time at which the daemon was running, the earliest emitted_until of its inputs (zigzag varints, ns), and
//           whether records from before a step back of the clock were waiting

#include <atomic>

#include "pipeline/plugin/task.h"
#include "pipeline/status/completeness.h"
#include "pipeline/status/drop_check.h"
#include "pipeline/status/path_history.h"
#include "pipeline/status/source_check.h"

namespace lagline {

/// Watches every route of the daemon, from its senders to its destinations, and keeps the incidents. It never waits for
/// an output or the disk, so it goes on when they do not.
class PathMonitor final : public Service {
 public:
  PathMonitor(ComponentRegistry& components, const Clock& clock);

  /// Restores what earlier runs knew. It comes before any task starts.
  void open(Store& store);
  void start(TaskContext& /*context*/) override {}
  void complete_start() override { has_started_ = true; }
  Duration poll() override;
  void stop() override;

  // Any thread may call what follows.

  [[nodiscard]] IncidentLog& incidents() { return incidents_; }
  [[nodiscard]] SenderTable& senders() { return senders_; }
  [[nodiscard]] const PathHistory& history() const { return history_; }

  /// For an output that talks to another lagline: all but what depends on the link. Nothing for a <secondary>.
  std::optional<SenderReport> report_for(const Reporter& output);
  /// True if nothing waits for that output, here or in a lagline upstream.
  [[nodiscard]] bool may_say_goodbye(const Reporter& output) const;

  /// Stops watching a sender or a group, and closes the incidents with this subject. False if there is no such thing.
  bool forget(std::string_view name);
  /// Sets the fields node_name, late_after_ms, sources, outputs, senders and incidents.
  void write_to(Record& out, Instant now) const;
  void collect(MetricWriter& out) const;

 private:
  [[nodiscard]] LatenessCheck::Context context();
  void check_node(Instant now);
  void note_oldest_waits(std::span<const Wait> waits, Instant now);
  void end_window(std::span<const Wait> waits, Duration length, Instant now);
  void note_sources(Instant now);
  [[nodiscard]] std::vector<WindowHistory*> histories();
  /// What an incident is about, if that has a history.
  [[nodiscard]] std::optional<Subject> subject_of(const Incident& incident) const;
  void forget_what_has_left_the_config(Transaction& transaction);
  void save(bool is_last);
  [[nodiscard]] bool is_drained(const Route& route) const;
  [[nodiscard]] const Route* route_to(const Reporter& output) const;

  ComponentRegistry& components_;
  const PathSettings& settings_;
  const Clock& clock_;
  IncidentLog incidents_;
  SenderTable senders_;
  Completeness completeness_;
  PathHistory history_;
  std::deque<SourceCheck> source_checks_;
  std::deque<DropCheck> drop_checks_;
  uint64_t windows_ = 0;
  Store* store_ = nullptr;
  bool has_started_ = false;  // a config that fails to start is stopped without it

  // These are readings of uptime.
  std::optional<Duration> last_check_;
  Duration window_began_{0};
  std::optional<Duration> alive_saved_;
  std::optional<Duration> disk_fails_since_;

  Duration time_frozen_{0};        // as of the last check
  uint64_t records_at_alive_ = 0;  // that the sources had read when that was saved
  std::atomic<bool> is_saving_ = false;

  uint64_t daemon_ = 0;
  const uint64_t run_;
  std::atomic<uint64_t> last_serial_ = 0;
  mutable std::mutex mutex_;
  std::map<const Reporter*, Wait> oldest_waits_;  // by output
  std::vector<std::pair<const Reporter*, Finding>> source_verdicts_;
};

}  // namespace lagline
