#pragma once

#include "pipeline/history/history_point.h"
#include "pipeline/incidents/lateness_check.h"
#include "pipeline/latency/waits.h"

namespace lagline {

/// Opens and closes the incidents of one source: records that wait for it, and records that reach it late or undated.
class SourceCheck {
 public:
  SourceCheck(TaskStats& source, const ComponentRegistry& components);

  void check_waits(std::span<const Wait> waits, const LatenessCheck::Context& context, Instant now);
  /// Returns what the window has shown.
  HistoryPoint end_window(const LatenessCheck::Context& context, Instant now);
  /// As of the last of these two.
  [[nodiscard]] Finding verdict(const LatenessCheck::Context& context, Instant now) const;

  [[nodiscard]] const TaskStats& source() const { return source_; }
  [[nodiscard]] const std::string& scope() const { return scope_; }

 private:
  /// True if the incident of an output or of the disk says why it waits.
  [[nodiscard]] bool is_told_elsewhere(const Wait& wait) const;
  void judge_event_times(const Lateness& window, const LatenessCheck::Context& context, Instant now);

  TaskStats& source_;
  const ComponentRegistry& components_;
  const std::string scope_;
  const Parameter* time_key_ = nullptr;  // if the config names one
  bool has_had_event_times_ = false;
  LatenessCheck lateness_;
  uint64_t records_ = 0;  // as of the last check
  uint64_t records_before_window_ = 0;
  std::optional<Instant> last_record_;
  std::optional<int64_t> waiting_ms_;
};

}  // namespace lagline
