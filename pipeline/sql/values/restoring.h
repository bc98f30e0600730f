#pragma once

// Reads the parts of a saved state. Operators rely on the types and ranges in the plan, and a checksum does not
// guarantee those. So each function throws Error for a value that no row could have produced.

#include <span>

#include "formats/bytes.h"
#include "formats/value.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql {

// Both are beyond what any query reaches, and yet far from overflowing.
constexpr int64_t kFarthestTime = int64_t{1} << 50;
constexpr int64_t kMaxRowsSeen = int64_t{1} << 53;

constexpr bool is_time(int64_t millis) { return millis >= -kFarthestTime && millis <= kFarthestTime; }
constexpr bool is_row_count(int64_t rows) { return rows >= 0 && rows <= kMaxRowsSeen; }

bool is_of_type(const Value& value, const Type& type);
bool are_of_types(std::span<const Value> values, std::span<const Type> types);

int64_t restore_time(ByteReader& in);
/// A time, or the least or greatest number, which stand for before and after all times.
int64_t restore_bound(ByteReader& in);

}  // namespace lagline::sql
