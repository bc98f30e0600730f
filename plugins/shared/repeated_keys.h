#pragma once

#include "formats/json_quick.h"
#include "formats/record.h"

namespace lagline {

/// Makes a record's appended fields what setting each would have made them. Setting searches all the fields so far,
/// which for a very wide record takes minutes.
inline void merge_repeated_keys(Record& record) {
  const Value merged = object_of(record.fields());
  if (merged.fields().size() < record.fields().size()) record.assign(merged);
}

}  // namespace lagline
