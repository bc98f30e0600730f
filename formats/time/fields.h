#pragma once

#include <optional>

#include "formats/error.h"
#include "formats/instant.h"
#include "formats/time/zone.h"

namespace lagline {

/// Defaults for the parts of a time that a text leaves out.
struct TimeContext {
  TimeZone zone;
  /// A missing year or month is the latest that puts the date at most five days after this, and a missing date the
  /// latest that puts the time at most twelve hours after it. Without it: 1970-01-01.
  std::optional<Instant> now;
};

/// The parts that a pattern read from a text, before they are checked and put together.
struct TimeFields {
  std::optional<int> year;
  std::optional<int> month;
  std::optional<int> day;
  std::optional<int> day_of_year;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int32_t nanos = 0;
  std::optional<int32_t> offset;

  /// Sets the date from a day number.
  void set_date(int64_t days);

  Result<Moment> resolve(const TimeContext& context, TimeZone::Repeated repeated = TimeZone::Repeated::Earlier) const;
};

}  // namespace lagline
