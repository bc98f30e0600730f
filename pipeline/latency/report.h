#pragma once

#include "pipeline/latency/diagnosis.h"

namespace lagline {

class Stream;

/// One row of the latency report.
struct ReportRow {
  const Path& path;
  const WindowTally& tally;
  const Diagnosis& diagnosis;
  int64_t start_ms;
  int64_t end_ms;
  Value group;
  Value oldest;  // where the oldest record is
  std::optional<Duration> behind_latest;
  // In a report that workers share.
  std::span<const std::string> workers;
  const WindowTally* worst_tally = nullptr;  // that of the worker whose diagnosis it is

  /// The records that the diagnosis rests on.
  [[nodiscard]] const WindowTally& evidence() const { return worst_tally != nullptr ? *worst_tally : tally; }

  /// Fills an empty record, which then views nothing outside its arena.
  void write_to(Record& record) const;
};

/// An object with p50_ms, p99_ms and max_ms, which are null for an empty sketch.
Value quantiles_of(const Sketch& sketch, Arena& arena);

/// A row's `oldest`, for a record of `stream`.
Value fields_of(const RecordPlace& place, const Stream& stream, Arena& arena);

}  // namespace lagline
