#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "formats/instant.h"
#include "formats/time/zone.h"

namespace lagline {

// The calendar is Gregorian for all years. A "day number" counts days since 1970-01-01.

constexpr int64_t kSecondsPerDay = 86400;

constexpr std::array<std::string_view, 12> kMonthNames{"January",   "February", "March",    "April",
                                                       "May",       "June",     "July",     "August",
                                                       "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> kWeekdayNames{"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                        "Thursday", "Friday", "Saturday"};

int64_t day_number(int year, int month, int day);
int days_in_month(int year, int month);
/// 0 for Sunday.
constexpr int weekday_of(int64_t day) { return static_cast<int>(floor_mod(day + 4, 7)); }

/// What a calendar and a wall clock show.
struct CivilTime {
  /// Times more than 30,000 years from 1970 show as that limit.
  CivilTime(Moment time, const TimeZone& zone);

  [[nodiscard]] int weekday() const { return weekday_of(days); }
  /// From 1.
  [[nodiscard]] int day_of_year() const { return static_cast<int>(days - day_number(year, 1, 1)) + 1; }

  int32_t offset;
  int64_t days;
  int year;
  int month;
  int day;
  int hour;
  int minute;
  int second;
  int32_t nanos;
};

struct IsoWeek {
  int year;
  int week;
};
IsoWeek iso_week_of(int64_t day);

}  // namespace lagline
