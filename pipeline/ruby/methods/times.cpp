// The methods of Time, Date, DateTime and EventTime, and of their classes.
#include <cmath>
#include <functional>

#include "formats/time/any_time.h"
#include "formats/time/iso8601.h"
#include "formats/time/scanner.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

// About 28,000 years, which is within what the calendar can show.
constexpr double kMaxSeconds = 9e11;
constexpr int64_t kNanosPerMicro = 1000;
constexpr int64_t kMaxFractionDigits = 100;

const ZonedTime& time_of(const Call& c) { return c.self.as<ZonedTime>(); }
CivilTime civil(const Call& c) { return {time_of(c).moment, time_of(c).zone}; }
Moment event_time(const Call& c) { return Moment::of(c.self.value().as_time()); }

Object time_in(const TimeZone& zone, Moment moment) { return {Type::Time, ZonedTime{moment, zone}}; }

Object date_of(const ZonedTime& time) {
  return {Type::Date, ZonedTime{{CivilTime(time.moment, time.zone).days * kSecondsPerDay}, TimeZone::fixed(0)}};
}

/// A DateTime has an offset but no zone, so it never prints as Z.
Object date_time_of(const ZonedTime& time) {
  return {Type::DateTime, ZonedTime{time.moment, TimeZone::fixed(time.zone.offset_at(time.moment.seconds))}};
}

/// Scaling the whole units and the fraction apart keeps every nanosecond that a Float has.
Wide scaled(double units, int64_t unit) {
  const double whole = std::floor(units);
  return static_cast<Wide>(whole) * unit + static_cast<int64_t>((static_cast<long double>(units) - whole) * unit);
}

Wide scaled(const Rational& units, int64_t unit) {
  const Wide product = Wide{units.numerator} * unit;
  return product / units.denominator - (product % units.denominator < 0 ? 1 : 0);
}

Object exact_seconds(Moment moment) {
  return Rational::of(Wide{moment.seconds} * kNanosPerSecond + moment.nanos, kNanosPerSecond);
}

/// `start` moved by `amount` times `unit` nanoseconds, rounded down to a whole one.
Moment moved(Moment start, const Object& amount, int64_t unit) {
  if (!amount.is(kNumeric | Type::EventTime | Type::Rational))
    fail("can't convert {} into an exact number", name_of(amount.type()));
  const double units = unit < 0 ? -amount.to_float() : amount.to_float();
  const double seconds = units * std::fabs(unit) / kNanosPerSecond + static_cast<double>(start.seconds);
  if (!(std::fabs(seconds) < kMaxSeconds)) fail("the time is out of range");
  const Wide nanos =
      start.nanos + (amount.is(Type::Float) ? scaled(units, std::abs(unit)) : scaled(amount.to_rational(), unit));
  const auto rest = static_cast<int32_t>((nanos % kNanosPerSecond + kNanosPerSecond) % kNanosPerSecond);
  return {start.seconds + static_cast<int64_t>((nanos - rest) / kNanosPerSecond), rest};
}

/// Rounds twice, as Ruby does, so that the last digit agrees.
double to_seconds(int64_t seconds, int64_t nanos) {
  if (nanos == 0) return static_cast<double>(seconds);
  return static_cast<double>(Wide{seconds} * kNanosPerSecond + nanos) / kNanosPerSecond;
}

ZonedTime now(const Call& c) { return {Moment::of(c.environment.clock->now()), c.environment.zone}; }

/// Reads "+09:00", "UTC", "Asia/Tokyo" or seconds ahead of UTC. Nil is the local zone.
TimeZone zone_given(const Call& c, const Object& zone) {
  if (zone.is(Type::Nil)) return c.environment.zone;
  if (zone.is(Type::String)) return TimeZone::parse(zone.to_str());
  const int64_t offset = zone.to_int();
  if (offset <= -kSecondsPerDay || offset >= kSecondsPerDay) fail("utc_offset out of range");
  return TimeZone::fixed(static_cast<int32_t>(offset));
}

int64_t nanos_in_unit(std::string_view unit) {
  if (unit == "millisecond") return kNanosPerMilli;
  if (unit == "usec" || unit == "microsecond") return kNanosPerMicro;
  if (unit == "nsec" || unit == "nanosecond") return 1;
  fail("unexpected unit; expected :millisecond, :usec or :nsec");
}

Object time_at(const Call& with_keywords) {
  const Keywords keywords(with_keywords, 3, {"in"});
  const Call& c = keywords.rest;
  if (!c.has(0)) fail("Time.at needs a time");
  if (c[0].is(Type::Time) && !c.has(1) && !keywords["in"].truthy()) return c[0];
  const TimeZone zone = zone_given(c, keywords["in"]);
  if (c[0].is(Type::Time) && !c.has(1)) return time_in(zone, c[0].as<ZonedTime>().moment);
  if (c[0].is(Type::EventTime) && !c.has(1)) return time_in(zone, Moment::of(c[0].value().as_time()));
  const Moment seconds = moved({}, c[0], kNanosPerSecond);
  return time_in(zone,
                 c.has(1) ? moved(seconds, c[1], c.has(2) ? nanos_in_unit(c[2].to_str()) : kNanosPerMicro) : seconds);
}

Object time_now(const Call& c) { return time_in(zone_given(c, Keywords(c, 0, {"in"})["in"]), now(c).moment); }

/// Time.new(year, month, day, hour, minute, second, zone)
Object new_time(const Call& with_keywords) {
  const Keywords keywords(with_keywords, 7, {"in"});
  const Call& c = keywords.rest;
  if (!c.has(0)) return time_now(with_keywords);
  const auto number = [&](size_t index, int missing) {
    if (!c.has(index) || c[index].is(Type::Nil)) return missing;
    const bool is_text = c[index].is(Type::String);
    if (const auto month = is_text && index == 1 ? TimeScanner(c[1].to_str()).name(kMonthNames) : std::nullopt)
      return *month + 1;
    const int64_t value = strict_integer(c[index], is_text ? std::optional(10) : std::nullopt);
    if (value < 0 || value > 9999) fail("argument out of range");
    return static_cast<int>(value);
  };
  const TimeZone zone = zone_given(c, c.has(6) ? c[6] : keywords["in"]);
  const TimeFields fields{number(0, 1970), number(1, 1), number(2, 1), {}, number(3, 0), number(4, 0), number(5, 0)};
  const Result<Moment> whole = fields.resolve({zone});
  if (!whole) fail("argument out of range: {}", whole.reason());
  const bool has_fraction = c.has(5) && c[5].is(Type::Float | Type::Rational);
  return time_in(zone, has_fraction ? moved({whole->seconds - fields.second}, c[5], kNanosPerSecond) : *whole);
}

/// The zone that `text` spells out, in which Ruby goes on to show the time that `read` found in it.
///
/// The readers give the moment alone. A piece of the text is its zone if, with Z in that place, the reading moves by
/// just that offset.
template <class Read>
std::optional<TimeZone> written_zone(std::string_view text, Moment moment, Read read) {
  thread_local std::string in_utc;
  for (size_t start = text.size(); start-- > 0;) {
    if (start > 0 && is_letter(text[start - 1]) && is_letter(text[start])) continue;
    TimeScanner in(text.substr(start));
    const std::optional<int32_t> offset = in.offset();
    if (!offset) continue;
    const Result<Moment> wall = read(in_utc.assign(text, 0, start).append("Z").append(in.rest()));
    if (!wall || wall->seconds - moment.seconds != *offset) continue;
    const std::string_view name = text.substr(start, text.size() - start - in.rest().size());
    const bool utc = *offset == 0 && (name[0] == '-' || name == "Z" || equal_ignoring_case(name, "UTC"));
    return utc ? TimeZone::utc() : TimeZone::fixed(*offset);
  }
  return std::nullopt;
}

/// Reads the first argument with `parse`. Text that names no zone is in `zone`. The argument `present_at`, if there is
/// one, replaces the current time.
template <class Parse>
ZonedTime read_time(const Call& c, const TimeZone& zone, size_t present_at, Parse parse) {
  const std::string_view text = c[0].to_str();
  const bool is_given = c.has(present_at) && !c[present_at].is(Type::Nil);
  if (is_given && !c[present_at].is(Type::Time))
    fail("the present must be a Time, not {}", name_of(c[present_at].type()));
  const Result<Instant> present =
      is_given ? c[present_at].as<ZonedTime>().moment.instant() : c.environment.clock->now();
  if (!present) fail("{}", present.reason());
  const TimeContext context{zone, *present};
  const Result<Moment> moment = parse(text, context);
  if (!moment) fail("invalid time \"{}\": {}", printable(text, 60), moment.reason());

  // Text with a zone of its own reads the same in any other, which is quicker to find out than where that zone is.
  const Result<Moment> elsewhere = parse(text, {TimeZone::fixed(zone.offset_at(moment->seconds) + 1), context.now});
  if (!elsewhere || *elsewhere != *moment) return {*moment, zone};
  const auto written = written_zone(text, *moment, [&](std::string_view changed) { return parse(changed, context); });
  const bool is_local =
      !written || (!written->is_utc() && written->offset_at(moment->seconds) == zone.offset_at(moment->seconds));
  return {*moment, is_local ? zone : *written};
}

ZonedTime parse_time(const Call& c, const TimeZone& zone) { return read_time(c, zone, 1, parse_spelt_time); }

/// The compiled form of a format. One that is not a literal is compiled here, and kept while it stays the same.
template <class Format>
const Format& compiled(const Object& format) {
  if (format.is(Type::TimeFormat)) return *format.as<const Format*>();
  thread_local std::string text;
  thread_local Format latest;
  if (text != format.to_str()) {
    latest = Format(format.to_str());
    text = format.to_str();
  }
  return latest;
}

ZonedTime strptime_time(const Call& c, const TimeZone& zone) {
  const Strptime& format = compiled<Strptime>(c.has(1) ? c[1] : string("%FT%T%z"));
  return read_time(c, zone, 2, [&](std::string_view text, const TimeContext& in) { return format.parse(text, in); });
}

Object strftime_time(const Call& c) {
  const Strftime& format = compiled<Strftime>(c[0]);
  return build_string(c.arena, [&](std::string& out) {
    size_t at = out.size();
    format.append(out, time_of(c).moment, time_of(c).zone);
    // Only Date and DateTime know %Q, so the format has left it as it is.
    while (!c.self.is(Type::Time) && (at = out.find("%Q", at)) != std::string::npos) {
      out.replace(at, 2, std::to_string(time_of(c).moment.millis()));
    }
  });
}

Object iso8601(const Call& c) {
  const int64_t digits = c.has(0) ? std::max<int64_t>(c[0].to_int(), 0) : 0;
  if (digits > kMaxFractionDigits) fail("a fraction has at most {} digits", kMaxFractionDigits);
  return build_string(c.arena,
                      [&](std::string& out) { append_iso8601(out, time_of(c).moment, time_of(c).zone, digits); });
}

Object add_seconds(const Call& c) { return time_in(time_of(c).zone, moved(time_of(c).moment, c[0], kNanosPerSecond)); }

Object subtract(const Call& c) {
  const ZonedTime& time = time_of(c);
  if (!c[0].is(Type::Time)) return time_in(time.zone, moved(time.moment, c[0], -kNanosPerSecond));
  const Moment other = c[0].as<ZonedTime>().moment;
  return real(to_seconds(time.moment.seconds - other.seconds, time.moment.nanos - other.nanos));
}

template <int Sign>
Object add_days(const Call& c) {
  return date_of(
      {moved(time_of(c).moment, integer(c[0].to_int()), Sign * kSecondsPerDay * kNanosPerSecond), time_of(c).zone});
}

Object subtract_from_date(const Call& c) {
  if (!c[0].is(Type::Date | Type::DateTime)) return add_days<-1>(c);
  return Rational::of(time_of(c).moment.seconds - c[0].as<ZonedTime>().moment.seconds, kSecondsPerDay);
}

Object to_local(const Call& c) { return time_in(zone_given(c, c.has(0) ? c[0] : Object()), time_of(c).moment); }

template <auto Part>
Object part(const Call& c) {
  return integer(std::invoke(Part, civil(c)));
}

void define_class_methods(MethodTables& tables) {
  tables.define(Type::TimeClass,
                {
                    {"now", {0, 1}, Type::Time, time_now},
                    {"new", {0, 8}, Type::Time, new_time},
                    {"at", {1, 4}, Type::Time, time_at},
                    {"parse iso8601",
                     {1, 2},
                     Type::Time,
                     [](const Call& c) { return Object(Type::Time, parse_time(c, c.environment.zone)); }},
                    {"strptime",
                     {2, 3},
                     Type::Time,
                     [](const Call& c) { return Object(Type::Time, strptime_time(c, c.environment.zone)); },
                     node::strptime_format,
                     1},
                });
  tables.define(Type::DateTimeClass, {
                                         {"now", 0, Type::DateTime, [](const Call& c) { return date_time_of(now(c)); }},
                                         {"parse iso8601", 1, Type::DateTime,
                                          [](const Call& c) { return date_time_of(parse_time(c, TimeZone::utc())); }},
                                         {"strptime",
                                          {1, 2},
                                          Type::DateTime,
                                          [](const Call& c) { return date_time_of(strptime_time(c, TimeZone::utc())); },
                                          node::strptime_format,
                                          1},
                                     });
  tables.define(Type::DateClass,
                {
                    {"today", 0, Type::Date, [](const Call& c) { return date_of(now(c)); }},
                    {"parse", 1, Type::Date, [](const Call& c) { return date_of(parse_time(c, TimeZone::utc())); }},
                });
}

}  // namespace

void define_time_methods(MethodTables& tables) {
  define_class_methods(tables);
  tables.define(kCalendarTypes, {
                                    {"strftime", 1, Type::String, strftime_time, node::strftime_format},
                                    {"year", 0, Type::Integer, part<&CivilTime::year>},
                                    {"month mon", 0, Type::Integer, part<&CivilTime::month>},
                                    {"day mday", 0, Type::Integer, part<&CivilTime::day>},
                                    {"wday", 0, Type::Integer, part<&CivilTime::weekday>},
                                    {"yday", 0, Type::Integer, part<&CivilTime::day_of_year>},
                                    {"to_date", 0, Type::Date, [](const Call& c) { return date_of(time_of(c)); }},
                                });
  tables.define(Type::Time | Type::DateTime,
                {
                    {"iso8601 xmlschema", {0, 1}, Type::String, iso8601},
                    {"hour", 0, Type::Integer, part<&CivilTime::hour>},
                    {"min", 0, Type::Integer, part<&CivilTime::minute>},
                    {"sec", 0, Type::Integer, part<&CivilTime::second>},
                    {"to_time", 0, Type::Time, [](const Call& c) { return Object(Type::Time, time_of(c)); }},
                    {"to_datetime", 0, Type::DateTime, [](const Call& c) { return date_time_of(time_of(c)); }},
                });
  tables.define(
      Type::Time,
      {
          {"+", 1, Type::Time, add_seconds},
          {"-", 1, Type::Time | Type::Float, subtract},
          {"utc getutc gmtime", 0, Type::Time,
           [](const Call& c) { return time_in(TimeZone::utc(), time_of(c).moment); }},
          {"localtime getlocal", {0, 1}, Type::Time, to_local},
          {"utc_offset", 0, Type::Integer, part<&CivilTime::offset>},
          {"to_i", 0, Type::Integer, [](const Call& c) { return integer(time_of(c).moment.seconds); }},
          {"to_f", 0, Type::Float,
           [](const Call& c) { return real(to_seconds(time_of(c).moment.seconds, time_of(c).moment.nanos)); }},
          {"to_r", 0, Type::Rational, [](const Call& c) { return exact_seconds(time_of(c).moment); }},
          {"nsec", 0, Type::Integer, [](const Call& c) { return integer(time_of(c).moment.nanos); }},
          {"usec", 0, Type::Integer, [](const Call& c) { return integer(time_of(c).moment.nanos / kNanosPerMicro); }},
      });
  tables.define(Type::DateTime, {{"rfc3339", {0, 1}, Type::String, iso8601}});
  tables.define(Type::Date,
                {
                    {"+", 1, Type::Date, add_days<1>},
                    {"-", 1, Type::Date | Type::Rational, subtract_from_date},
                    {"iso8601", 0, Type::String, [](const Call& c) -> Object { return c.self.stored(c.arena); }},
                });
  tables.define(
      Type::EventTime,
      {
          {"to_r", 0, Type::Rational, [](const Call& c) { return exact_seconds(event_time(c)); }},
          {"sec", 0, Type::Integer, [](const Call& c) { return integer(event_time(c).seconds); }},
          {"nsec", 0, Type::Integer, [](const Call& c) { return integer(event_time(c).nanos); }},
          {"to_f", 0, Type::Float, [](const Call& c) { return real(c.self.to_float() + event_time(c).nanos / 1e9); }},
          {"to_time", 0, Type::Time, [](const Call& c) { return time_in(c.environment.zone, event_time(c)); }},
      });
}

}  // namespace lagline::ruby
