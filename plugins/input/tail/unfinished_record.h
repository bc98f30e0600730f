#pragma once

#include "plugins/input/tail/record_reader.h"

namespace lagline::tail {

/// The last line or record of a file. It has not been emitted yet, because the writer may still add to it.
struct UnfinishedRecord {
  uint64_t end = 0;
  bool is_whole_json = false;     // its last line lacks only the newline
  bool stops_mid_record = false;  // a record is followed by a partial line that does not start a new one
  /// A copy of the part that could be emitted, in case the file is truncated.
  std::string text{};
  const Charset* charset = nullptr;

  /// Examines what `reader` left unread between `from` and `end`. Throws ReadError.
  static UnfinishedRecord examine(const RecordReader& reader, const Position& from, uint64_t end,
                                  const Charset& charset, const LineLimits& limits);
};

}  // namespace lagline::tail
