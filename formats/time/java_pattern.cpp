#include "formats/time/java_pattern.h"

#include <algorithm>

#include "formats/time/digits.h"
#include "formats/time/zone_names.h"

namespace lagline {
namespace {

using Part = JavaPattern::Part;

/// Takes 'quoted text', in which '' is one quote, or a bare '' off the front of `rest`.
std::string take_quoted(std::string_view& rest, std::string_view pattern) {
  std::string text;
  for (bool first = true; rest.starts_with('\''); first = false) {
    const size_t close = rest.find('\'', 1);
    if (close == std::string_view::npos) fail("the time pattern \"{}\" has a quote that is not closed", pattern);
    if (!first || close == 1) text += '\'';
    text += rest.substr(1, close - 1);
    rest.remove_prefix(close + 1);
    if (first && close == 1) break;
  }
  return text;
}

Part take_letters(std::string_view& rest, std::string_view pattern) {
  const char letter = rest[0];
  const size_t count = std::min(rest.find_first_not_of(letter), rest.size());
  if (std::string_view("GyYMLwWDdFEuaHkKhmsSzZX").find(letter) == std::string_view::npos) {
    fail("the time pattern \"{0}\" has the unknown letter {1}; for the letter itself write '{1}'", pattern, letter);
  }
  if (letter == 'X' && count > 3) fail("the time pattern \"{}\" has more than three X in a row", pattern);
  rest.remove_prefix(count);
  Part part{letter == 'Y' ? 'y' : letter == 'L' ? 'M' : letter, count};
  part.numeric = part.letter == 'M' ? count < 3 : std::string_view("GEazZX").find(letter) == std::string_view::npos;
  return part;
}

int us_week_of_year(const CivilTime& at) {
  const int64_t sunday = start_of_us_week(at.days);
  if (sunday == start_of_us_week(day_number(at.year + 1, 1, 1))) return 1;
  return static_cast<int>((sunday - start_of_us_week(day_number(at.year, 1, 1))) / 7) + 1;
}

int number_for(const Part& part, const CivilTime& at) {
  const int year_of_era = at.year > 0 ? at.year : 1 - at.year;
  switch (part.letter) {
    case 'y': return part.count == 2 ? year_of_era % 100 : year_of_era;
    case 'M': return at.month;
    case 'w': return us_week_of_year(at);
    case 'W': return static_cast<int>((at.days - start_of_us_week(at.days - at.day + 1)) / 7) + 1;
    case 'D': return at.day_of_year();
    case 'd': return at.day;
    case 'F': return (at.day - 1) / 7 + 1;
    case 'u': return (at.weekday() + 6) % 7 + 1;
    case 'H': return at.hour;
    case 'k': return at.hour == 0 ? 24 : at.hour;
    case 'K': return at.hour % 12;
    case 'h': return (at.hour + 11) % 12 + 1;
    case 'm': return at.minute;
    case 's': return at.second;
    default: return static_cast<int>(at.nanos / kNanosPerMilli);
  }
}

void append_zone_name(std::string& out, const std::string& abbreviation, int32_t offset, bool in_full) {
  for (const ZoneName& zone : common_zone_names()) {
    if (zone.abbreviation == abbreviation && zone.offset_minutes * 60 == offset) {
      out += in_full ? zone.full_name : zone.abbreviation;
      return;
    }
  }
  append_offset(out += "GMT", offset, ":");
}

void append_iso_offset(std::string& out, int32_t offset, size_t count) {
  if (offset == 0) {
    out += 'Z';
    return;
  }
  append_offset(out, offset, count == 3 ? ":" : "");
  if (count == 1) out.resize(out.size() - 2);
}

}  // namespace

int64_t start_of_us_week(int64_t day) { return day - weekday_of(day); }

JavaPattern::JavaPattern(std::string_view pattern, Instant today)
    : earliest_short_year_(CivilTime(Moment::of(today), TimeZone::utc()).year - 80) {
  const std::string shown = printable(pattern);
  for (std::string_view rest = pattern; !rest.empty();) {
    if (is_letter(rest[0])) {
      Part part = take_letters(rest, shown);
      if (!parts_.empty()) parts_.back().is_followed_by_number = part.numeric;
      parts_.push_back(std::move(part));
      continue;
    }
    if (parts_.empty() || parts_.back().letter != 0) parts_.emplace_back();
    if (rest[0] == '\'') {
      parts_.back().text += take_quoted(rest, shown);
    } else {
      parts_.back().text += rest[0];
      rest.remove_prefix(1);
    }
  }
}

void JavaPattern::append(std::string& out, Moment time, const TimeZone& zone) const {
  const CivilTime at(time, zone);
  for (const Part& part : parts_) {
    if (part.numeric) {
      append_padded(out, number_for(part, at), part.count);
      continue;
    }
    const size_t name_size = part.count < 4 ? 3 : std::string_view::npos;
    switch (part.letter) {
      case 'G': out += at.year > 0 ? "AD" : "BC"; break;
      case 'M': out += kMonthNames[at.month - 1].substr(0, name_size); break;
      case 'E': out += kWeekdayNames[at.weekday()].substr(0, name_size); break;
      case 'a': out += at.hour < 12 ? "AM" : "PM"; break;
      case 'z': append_zone_name(out, zone.abbreviation_at(time.seconds), at.offset, part.count >= 4); break;
      case 'Z': append_offset(out, at.offset, ""); break;
      case 'X': append_iso_offset(out, at.offset, part.count); break;
      default: out += part.text;
    }
  }
}

}  // namespace lagline
