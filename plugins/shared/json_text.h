#pragma once

#include "formats/json.h"
#include "pipeline/context/reporter.h"

namespace lagline {

inline void count_replaced_bytes(size_t replaced, Reporter& reporter) {
  if (replaced == 0) return;
  reporter.count_event("invalid_utf8_byte", replaced,
                       [] { return "a record has bytes that are not UTF-8; each is written as U+FFFD"; });
}

/// Appends a record's JSON, and counts the bytes that had to be replaced to keep it valid.
inline void append_json(std::string& out, const Value& record, Reporter& reporter) {
  count_replaced_bytes(append_json(out, record), reporter);
}

}  // namespace lagline
