#pragma once

// Calendar arithmetic on timestamps, which are UTC and in ms.

#include <algorithm>

#include "formats/time/calendar.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql {

inline CivilTime civil_of(int64_t timestamp) { return {Moment::from_millis(timestamp), TimeZone::utc()}; }

/// Months from January 1970 to the one that holds `timestamp`.
inline int64_t month_number(int64_t timestamp) {
  const CivilTime at = civil_of(timestamp);
  return (at.year - 1970) * 12 + at.month - 1;
}

/// The start of a day in the month with that number; of its last day, if it is shorter.
inline int64_t start_of_month(int64_t number, int day = 1) {
  const int64_t year = 1970 + floor_div(number, 12);
  if (year < 1 || year > 9999) fail_row(kArithmeticError, "the year {} is not between 1 and 9999", year);
  const auto month = static_cast<int>(floor_mod(number, 12) + 1);
  const int last_day = days_in_month(static_cast<int>(year), month);
  return day_number(static_cast<int>(year), month, std::min(day, last_day)) * kMillisPerDay;
}

inline int64_t add_months(int64_t timestamp, int64_t months) {
  constexpr int64_t kBeyondEveryYear = 1'000'000;
  const int64_t number = month_number(timestamp) + std::clamp(months, -kBeyondEveryYear, kBeyondEveryYear);
  return start_of_month(number, civil_of(timestamp).day) + floor_mod(timestamp, kMillisPerDay);
}

}  // namespace lagline::sql
