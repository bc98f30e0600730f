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

  /// Fills an empty record, which then views nothing outside its arena.
  void write_to(Record& record) const;
};

/// A row's `oldest`, for a record of `stream`.
Value fields_of(const RecordPlace& place, const Stream& stream, Arena& arena);

}  // namespace lagline
