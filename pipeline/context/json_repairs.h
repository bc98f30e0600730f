#pragma once

#include "pipeline/context/reporter.h"

namespace lagline {

/// Counts the faults that a JsonReader has repaired.
inline void count_json_repairs(Reporter& reporter, size_t repairs) {
  if (repairs == 0) return;
  reporter.count_event("json_repaired", repairs, [] {
    return "a record is not quite JSON, as with a bad escape or a value without quotes; it was repaired and kept";
  });
}

}  // namespace lagline
