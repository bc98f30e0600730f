#pragma once

#include <cstdlib>

#include "formats/time/fields.h"

namespace lagline {

/// Calls `parse` with a TimeContext. When daylight saving ends, an hour's stamps occur twice; this takes the reading
/// that has just passed, so that live records do not seem an hour late, or an hour early, for that hour.
template <class Parse>
Result<Moment> parse_as_of(Instant now, const TimeZone& zone, const Parse& parse) {
  constexpr int64_t kRecent = 15 * 60;
  constexpr int64_t kFarthest = 3 * 3600;
  constexpr int64_t kClockError = 60;
  const Result<Moment> usual = parse(TimeContext{zone, now});
  const int64_t present = Moment::of(now).seconds;
  const int64_t distance = usual ? std::abs(usual->seconds - present) : 0;
  if (distance < kRecent || distance > kFarthest) return usual;

  const int32_t offset = zone.offset_at(present);
  if (offset == zone.offset_at(usual->seconds)) return usual;
  const Result<Moment> other = parse(TimeContext{TimeZone::fixed(offset), now});
  const bool fits = other && zone.offset_at(other->seconds) == offset && other->seconds <= present + kClockError;
  return fits ? other : usual;
}

}  // namespace lagline
