#pragma once

#include "pipeline/incidents/lateness_check.h"
#include "pipeline/latency/waits.h"

namespace lagline {

/// Opens and closes the incidents of one source: records that wait for it, and records that reach it late or undated.
class SourceCheck {
 public:
  SourceCheck(TaskStats& source, const ComponentRegistry& components);

  void check_waits(std::span<const Wait> waits, const LatenessCheck::Context& context, Instant now) const;
  void end_window(const LatenessCheck::Context& context, Instant now);

  [[nodiscard]] const std::string& scope() const { return scope_; }

 private:
  /// True if the incident of an output or of the disk says why it waits.
  [[nodiscard]] bool is_told_elsewhere(const Wait& wait) const;

  TaskStats& source_;
  const ComponentRegistry& components_;
  const std::string scope_;
  const Parameter* time_key_ = nullptr;  // if the config names one
  bool has_had_event_times_ = false;
  LatenessCheck lateness_;
};

}  // namespace lagline
