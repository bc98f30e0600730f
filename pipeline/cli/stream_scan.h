#pragma once

#include <functional>

#include "pipeline/cli/stream_range.h"
#include "pipeline/stream/embedded_stream.h"

namespace lagline {

/// For `lagline stream`: reads an embedded stream's records just as they are stored, and notes what it cannot read.
struct StreamScan {
  LogPosition position;
  FieldSelection fields = FieldSelection::all();
  TimeRange range;
  LogReader::Losses losses;

  /// Calls `visit` with each frame's records from `position` to the stream's end, and moves `position`. Returns false
  /// if the range ended first. Throws Error.
  bool run(const EmbeddedStream& stream, const std::function<void(std::span<const StreamRecord>)>& visit);
};

}  // namespace lagline
