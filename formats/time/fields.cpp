#include "formats/time/fields.h"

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

/// Logs come from the past, but a sender's clock or zone may be somewhat wrong.
Result<int64_t> recent_day(const CivilTime& now, TimeFields fields) {
  constexpr int kMaxDaysAhead = 5;
  constexpr int kMaxHoursAhead = 12;
  constexpr int kLongestLeapGap = 8;
  const bool has_month = fields.month || fields.day_of_year;
  if (!has_month && !fields.day) return now.days - (fields.hour - now.hour > kMaxHoursAhead ? 1 : 0);

  const CivilTime latest({(now.days + kMaxDaysAhead) * kSecondsPerDay}, TimeZone::utc());
  Result<int64_t> day = Failure{"the month has no such day"};
  for (int back = 0; back <= kLongestLeapGap; ++back) {
    const int month = latest.year * 12 + latest.month - 1 - back * (has_month ? 12 : 1);
    if (!has_month) fields.month = month % 12 + 1;
    day = day_in(month / 12, fields);
    if (day && *day <= latest.days) break;
  }
  return day;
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
                                                    : recent_day(CivilTime(Moment::of(*context.now), zone), *this);
  if (!days) return days.failure();
  const int64_t wall = *days * kSecondsPerDay + hour * 3600 + minute * 60 + second;
  return Moment{offset ? wall - *offset : zone.to_utc(wall, repeated), nanos};
}

}  // namespace lagline
