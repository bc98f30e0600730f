#include "formats/time/calendar.h"

#include <date/date.h>

#include <algorithm>

namespace lagline {
namespace {

date::year_month_day date_of(int64_t day) { return date::sys_days(date::days(day)); }

}  // namespace

int64_t day_number(int year, int month, int day) {
  return date::sys_days(date::year(year) / month / day).time_since_epoch().count();
}

int days_in_month(int year, int month) {
  return static_cast<int>(static_cast<unsigned>((date::year(year) / month / date::last).day()));
}

CivilTime::CivilTime(Moment time, const TimeZone& zone) : nanos(time.nanos) {
  constexpr int64_t kFarthest = 30'000 * 365 * kSecondsPerDay;
  const int64_t seconds = std::clamp(time.seconds, -kFarthest, kFarthest);
  offset = zone.offset_at(seconds);
  days = floor_div(seconds + offset, kSecondsPerDay);
  const date::year_month_day date = date_of(days);
  year = static_cast<int>(date.year());
  month = static_cast<int>(static_cast<unsigned>(date.month()));
  day = static_cast<int>(static_cast<unsigned>(date.day()));
  const auto second_of_day = static_cast<int>(seconds + offset - days * kSecondsPerDay);
  hour = second_of_day / 3600;
  minute = second_of_day / 60 % 60;
  second = second_of_day % 60;
}

IsoWeek iso_week_of(int64_t day) {
  // A week belongs to the year of its Thursday.
  const int64_t thursday = day - (weekday_of(day) + 6) % 7 + 3;
  const auto year = static_cast<int>(date_of(thursday).year());
  return {year, static_cast<int>((thursday - day_number(year, 1, 1)) / 7) + 1};
}

}  // namespace lagline
