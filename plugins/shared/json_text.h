#pragma once

#include "formats/json.h"
#include "pipeline/plugin/reporter.h"

namespace lagline {

/// Appends a record's JSON, and counts the bytes that had to be replaced to keep it valid.
inline void append_json(std::string& out, const Value& record, Reporter& reporter) {
  if (const size_t replaced = append_json(out, record); replaced > 0) {
    reporter.count_event("invalid_utf8_byte", replaced,
                         [] { return "a record has bytes that are not UTF-8; each is written as U+FFFD"; });
  }
}

}  // namespace lagline
