#pragma once

#include <span>
#include <string>

#include "formats/value.h"

namespace lagline::search {

/// What one item of a bulk reply means for its record.
enum class ItemResult {
  Stored,
  Busy,          // the cluster is overloaded or recovering, so another try may soon succeed
  IndexFault,    // the index or the config is at fault, so the record waits
  RecordFault,   // no retry can help
  UnclearFault,  // the record's, if the cluster takes others
};

/// `error` is the item's. `record_faults` are more types of error that are the record's fault.
ItemResult judge_item(int64_t status, const Value& error, bool is_create, std::span<const std::string> record_faults);

}  // namespace lagline::search
