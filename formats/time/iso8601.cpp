#include "formats/time/iso8601.h"

#include "formats/time/digits.h"
#include "formats/time/scanner.h"

namespace lagline {
namespace {

bool read_date(TimeScanner& in, TimeFields& fields) {
  const auto year = in.digits(4, 4);
  const char separator = in.skip('-') ? '-' : in.skip('/') ? '/' : in.skip('.') ? '.' : '\0';
  const size_t fewest = separator != 0 ? 1 : 2;
  const auto month = in.digits(fewest, 2);
  const auto day = separator == 0 || in.skip(separator) ? in.digits(fewest, 2) : std::nullopt;
  if (!year || !month || !day) return false;
  fields.year = static_cast<int>(*year);
  fields.month = static_cast<int>(*month);
  fields.day = static_cast<int>(*day);
  return true;
}

bool read_time_of_day(TimeScanner& in, TimeFields& fields) {
  const auto hour = in.digits(1, 2);
  const bool colons = in.skip(':');
  const auto minute = in.digits(2, 2);
  if (!hour || !minute) return false;
  fields.hour = static_cast<int>(*hour);
  fields.minute = static_cast<int>(*minute);
  if (colons && !in.skip(':')) return true;
  const auto second = in.digits(2, 2);
  if (!second) return !colons;
  fields.second = static_cast<int>(*second);
  if (!in.skip('.') && !in.skip(',')) return true;
  const auto nanos = in.fraction();
  fields.nanos = nanos.value_or(0);
  return nanos.has_value();
}

/// Go adds the zone's name after its offset, and Java the region in brackets; the offset is what counts.
bool only_a_zone_label_follows(TimeScanner& in) {
  in.skip_blanks();
  return in.at_end() || (in.rest().starts_with('[') && in.rest().ends_with(']')) || (in.offset() && in.at_end());
}

}  // namespace

Result<Moment> parse_iso8601(std::string_view text, const TimeZone& zone) {
  constexpr Failure kMismatch{"the text is not a time like 2024-03-05T10:02:03.045+09:00"};
  TimeScanner in(trim(text));
  TimeFields fields;
  if (!read_date(in, fields)) return kMismatch;
  if (!in.at_end()) {
    if (!in.skip('T') && !in.skip('t')) in.skip_blanks();
    if (!read_time_of_day(in, fields)) return kMismatch;
    in.skip_blanks();
    if (!in.at_end()) {
      fields.offset = in.offset();
      if (!fields.offset || !only_a_zone_label_follows(in)) return kMismatch;
    }
  }
  return fields.resolve({zone});
}

void append_iso8601(std::string& out, Moment time, const TimeZone& zone, size_t fraction_digits) {
  const CivilTime at(time, zone);
  append_padded(out, at.year, 4);
  for (const auto& [separator, number] :
       {std::pair{'-', at.month}, {'-', at.day}, {'T', at.hour}, {':', at.minute}, {':', at.second}}) {
    out += separator;
    append_padded(out, number, 2);
  }
  if (fraction_digits > 0) append_fraction(out += '.', at.nanos, fraction_digits);
  if (zone.is_utc()) {
    out += 'Z';
  } else {
    append_offset(out, at.offset, ":");
  }
}

std::string to_iso8601(Instant time) {
  std::string out;
  append_iso8601(out, Moment::of(time), TimeZone::utc(), 3);
  return out;
}

}  // namespace lagline
