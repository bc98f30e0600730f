#pragma once

#include "formats/error.h"

namespace lagline {

/// The most values that one document is read into; a field counts as two, for its key. Each takes 16 bytes, however
/// short its text is, so this makes 128 MiB. No JSON of up to 16 MiB has more.
constexpr size_t kMaxValues = size_t{8} << 20;
constexpr Failure kTooManyValues{"it holds more than 8,388,608 values"};
/// The reason under which a record with too many values is counted.
constexpr std::string_view kTooManyValuesReason = "too_many_values";

}  // namespace lagline
