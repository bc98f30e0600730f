// The methods of Time, Date, DateTime and EventTime, and of their classes.
#include <cmath>
#include <functional>

#include "formats/ruby/methods/methods.h"
#include "formats/time/any_time.h"
#include "formats/time/iso8601.h"
#include "formats/time/scanner.h"

namespace lagline::ruby {
namespace {

// About 28,000 years, which is within what the calendar can show.
constexpr double kMostSeconds = 9e11;
constexpr int64_t kNanosPerMicro = 1000;
constexpr int64_t kMostFractionDigits = 100;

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
  if (!(std::fabs(seconds) < kMostSeconds)) fail("the time is out of range");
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

ZonedTime now(const Call& c) { return {Moment::of(c.world.clock->now()), c.world.zone}; }

Object time_at(const Call& c) {
  if (c[0].is(Type::Time) && !c.has(1)) return c[0];
  if (c[0].is(Type::EventTime) && !c.has(1)) return time_in(c.world.zone, Moment::of(c[0].value().as_time()));
  const Moment seconds = moved({}, c[0], kNanosPerSecond);
  if (c.has(2) && !c[2].is(Type::TimeUnit)) fail("unexpected unit; expected :millisecond, :usec or :nsec");
  const int64_t unit = c.has(2) ? c[2].value().as_integer() : kNanosPerMicro;
  return time_in(c.world.zone, c.has(1) ? moved(seconds, c[1], unit) : seconds);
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

/// Reads the first argument with `parse`. Text that names no zone is in `zone`.
template <class Parse>
ZonedTime read_time(const Call& c, const TimeZone& zone, Parse parse) {
  const std::string_view text = c[0].to_str();
  const TimeContext context{zone, c.world.clock->now()};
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

ZonedTime parse_time(const Call& c, const TimeZone& zone) { return read_time(c, zone, parse_spelt_time); }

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
  const Strptime& format = compiled<Strptime>(c[1]);
  return read_time(c, zone, [&](std::string_view text, const TimeContext& in) { return format.parse(text, in); });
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
  if (digits > kMostFractionDigits) fail("a fraction has at most {} digits", kMostFractionDigits);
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

Object to_local(const Call& c) {
  if (!c.has(0)) return time_in(c.world.zone, time_of(c).moment);
  if (c[0].is(Type::String)) return time_in(TimeZone::parse(c[0].to_str()), time_of(c).moment);
  const int64_t offset = c[0].to_int();
  if (offset <= -kSecondsPerDay || offset >= kSecondsPerDay) fail("utc_offset out of range");
  return time_in(TimeZone::fixed(static_cast<int32_t>(offset)), time_of(c).moment);
}

template <auto Part>
Object part(const Call& c) {
  return integer(std::invoke(Part, civil(c)));
}

void define_class_methods(MethodTables& tables) {
  tables.define(
      Type::TimeClass,
      {
          {"now new", 0, Type::Time, [](const Call& c) { return Object(Type::Time, now(c)); }},
          {"at", {1, 3}, Type::Time, time_at},
          {"parse iso8601", 1, Type::Time,
           [](const Call& c) { return Object(Type::Time, parse_time(c, c.world.zone)); }},
          {"strptime", 2, Type::Time, [](const Call& c) { return Object(Type::Time, strptime_time(c, c.world.zone)); },
           node::strptime_format},
      });
  tables.define(Type::DateTimeClass, {
                                         {"now", 0, Type::DateTime, [](const Call& c) { return date_time_of(now(c)); }},
                                         {"parse iso8601", 1, Type::DateTime,
                                          [](const Call& c) { return date_time_of(parse_time(c, TimeZone::utc())); }},
                                         {"strptime", 2, Type::DateTime,
                                          [](const Call& c) { return date_time_of(strptime_time(c, TimeZone::utc())); },
                                          node::strptime_format},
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
                    {"-", 1, Type::Date, add_days<-1>},
                    {"iso8601", 0, Type::String, [](const Call& c) -> Object { return c.self.stored(c.arena); }},
                });
  tables.define(
      Type::EventTime,
      {
          {"to_r", 0, Type::Rational, [](const Call& c) { return exact_seconds(event_time(c)); }},
          {"sec", 0, Type::Integer, [](const Call& c) { return integer(event_time(c).seconds); }},
          {"nsec", 0, Type::Integer, [](const Call& c) { return integer(event_time(c).nanos); }},
          {"to_f", 0, Type::Float, [](const Call& c) { return real(c.self.to_float() + event_time(c).nanos / 1e9); }},
          {"to_time", 0, Type::Time, [](const Call& c) { return time_in(c.world.zone, event_time(c)); }},
      });
}

}  // namespace lagline::ruby
