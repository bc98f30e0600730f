#include "formats/time/fields.h"

#include <cstdlib>

#include "formats/time/calendar.h"

namespace lagline {
namespace {

Result<int64_t> day_in(int year, const TimeFields& fields) {
  if (year < -9999 || year > 9999) return Failure{"the year has more than four digits"};
  if (fields.day_of_year && !fields.day) {
    const int64_t day = day_number(year, 1, 1) + *fields.day_of_year - 1;
    if (*fields.day_of_year < 1 || day >= day_number(year + 1, 1, 1)) return Failure{"the year has no such day"};
    return day;
  }
  const int month = fields.month.value_or(1);
  const int day = fields.day.value_or(1);
  if (month < 1 || month > 12) return Failure{"the month is not between 1 and 12"};
  if (day < 1 || (day > 28 && day > days_in_month(year, month))) return Failure{"the month has no such day"};
  return day_number(year, month, day);
}

Result<int64_t> day_near(const CivilTime& today, TimeFields fields) {
  if (!fields.month && !fields.day_of_year) {
    fields.month = today.month;
    fields.day = fields.day.value_or(today.day);
  }
  Result<int64_t> nearest = day_in(today.year, fields);
  for (const int year : {today.year - 1, today.year + 1}) {
    const Result<int64_t> day = day_in(year, fields);
    if (day && (!nearest || std::abs(*day - today.days) < std::abs(*nearest - today.days))) nearest = day;
  }
  return nearest;
}

}  // namespace

void TimeFields::set_date(int64_t days) {
  const CivilTime date({days * kSecondsPerDay}, TimeZone::utc());
  year = date.year;
  month = date.month;
  day = date.day;
}

Result<Moment> TimeFields::resolve(const TimeContext& context, TimeZone::Repeated repeated) const {
  const bool end_of_day = hour == 24 && minute == 0 && second == 0;
  if (hour > 23 && !end_of_day) return Failure{"the hour is above 23"};
  if (minute > 59) return Failure{"the minute is above 59"};
  if (second > 60) return Failure{"the second is above 60"};

  const TimeZone zone = offset ? TimeZone::fixed(*offset) : context.zone;
  const Result<int64_t> days = year || !context.now ? day_in(year.value_or(1970), *this)
                                                    : day_near(CivilTime(Moment::of(*context.now), zone), *this);
  if (!days) return days.failure();
  const int64_t wall = *days * kSecondsPerDay + hour * 3600 + minute * 60 + second;
  return Moment{offset ? wall - *offset : zone.to_utc(wall, repeated), nanos};
}

}  // namespace lagline
