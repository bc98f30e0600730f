#pragma once

#include "formats/packed.h"
#include "pipeline/latency/stamp.h"

namespace lagline {

/// What a latency report is asked to show, in the daemon and over a file alike.
struct ReportOptions {
  Duration window;
  Duration threshold;
  Duration skew_tolerance;
  std::vector<FieldPath> group_by;
  int64_t max_groups = 0;
  std::vector<Stamp> stamps;

  static void describe(Schema<ReportOptions>& s);
  /// Throws Error.
  void check() const;

  [[nodiscard]] int64_t window_ms() const { return to_millis(window); }
  [[nodiscard]] Limits limits() const { return {to_millis(threshold), to_millis(skew_tolerance)}; }
  /// The fields that the report reads.
  [[nodiscard]] FieldSelection fields() const;
};

}  // namespace lagline
