#include "formats/time/scanner.h"

namespace lagline {
namespace {

constexpr ZoneName kZoneNames[] = {
    {"UTC", 0, "Coordinated Universal Time"},
    {"GMT", 0, "Greenwich Mean Time"},
    {"UT", 0, "Universal Time"},
    {"EST", -300, "Eastern Standard Time"},
    {"EDT", -240, "Eastern Daylight Time"},
    {"CST", -360, "Central Standard Time"},
    {"CDT", -300, "Central Daylight Time"},
    {"MST", -420, "Mountain Standard Time"},
    {"MDT", -360, "Mountain Daylight Time"},
    {"PST", -480, "Pacific Standard Time"},
    {"PDT", -420, "Pacific Daylight Time"},
    {"AKST", -540, "Alaska Standard Time"},
    {"AKDT", -480, "Alaska Daylight Time"},
    {"HST", -600, "Hawaii Standard Time"},
    {"AST", -240, "Atlantic Standard Time"},
    {"ADT", -180, "Atlantic Daylight Time"},
    {"NST", -210, "Newfoundland Standard Time"},
    {"NDT", -150, "Newfoundland Daylight Time"},
    {"BRT", -180, "Brasilia Standard Time"},
    {"WET", 0, "Western European Standard Time"},
    {"WEST", 60, "Western European Summer Time"},
    {"BST", 60, "British Summer Time"},
    {"CET", 60, "Central European Standard Time"},
    {"CEST", 120, "Central European Summer Time"},
    {"EET", 120, "Eastern European Standard Time"},
    {"EEST", 180, "Eastern European Summer Time"},
    {"MSK", 180, "Moscow Standard Time"},
    {"WAT", 60, "West Africa Standard Time"},
    {"SAST", 120, "South Africa Standard Time"},
    {"EAT", 180, "East Africa Time"},
    {"PKT", 300, "Pakistan Standard Time"},
    {"IST", 330, "India Standard Time"},
    {"WIB", 420, "Western Indonesia Time"},
    {"SGT", 480, "Singapore Standard Time"},
    {"HKT", 480, "Hong Kong Standard Time"},
    {"AWST", 480, "Australian Western Standard Time"},
    {"JST", 540, "Japan Standard Time"},
    {"KST", 540, "Korean Standard Time"},
    {"ACST", 570, "Australian Central Standard Time"},
    {"ACDT", 630, "Australian Central Daylight Time"},
    {"AEST", 600, "Australian Eastern Standard Time"},
    {"AEDT", 660, "Australian Eastern Daylight Time"},
    {"NZST", 720, "New Zealand Standard Time"},
    {"NZDT", 780, "New Zealand Daylight Time"},
    {"Z", 0, "Zulu"},
};

}  // namespace

std::span<const ZoneName> zone_names() { return kZoneNames; }

bool TimeScanner::skip_ignoring_case(std::string_view word) {
  if (!equal_ignoring_case(rest_.substr(0, word.size()), word)) return false;
  rest_.remove_prefix(word.size());
  return true;
}

std::optional<int32_t> TimeScanner::fraction(size_t most) {
  int32_t nanos = 0;
  size_t count = 0;
  for (int32_t worth = 100'000'000; count < most && count < rest_.size() && is_digit(rest_[count]); worth /= 10) {
    nanos += (rest_[count++] - '0') * worth;
  }
  if (count == 0) return std::nullopt;
  rest_.remove_prefix(count);
  return nanos;
}

std::optional<int> TimeScanner::name(std::span<const std::string_view> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (skip_ignoring_case(names[i].substr(0, 3))) {
      if (names[i].size() > 3) skip_ignoring_case(names[i].substr(3));
      return static_cast<int>(i);
    }
  }
  return std::nullopt;
}

std::optional<int32_t> TimeScanner::numeric_offset() {
  TimeScanner ahead = *this;
  const int sign = ahead.skip('+') ? 1 : ahead.skip('-') ? -1 : 0;
  const auto hours = ahead.digits(1, 2);
  if (sign == 0 || !hours || *hours > 23) return std::nullopt;
  int64_t seconds = *hours * 3600;
  for (const int worth : {60, 1}) {
    TimeScanner further = ahead;
    further.skip(':');
    const auto part = further.digits(2, 2);
    if (!part) break;
    if (*part > 59) return std::nullopt;
    seconds += *part * worth;
    ahead = further;
  }
  if (!ahead.at_end() && is_digit(ahead.rest_[0])) return std::nullopt;
  *this = ahead;
  return static_cast<int32_t>(sign * seconds);
}

std::optional<int32_t> TimeScanner::offset() {
  if (rest_.empty() || !is_letter(rest_[0])) return numeric_offset();
  if (rest_.size() == 1 && skip('Z')) return 0;  // the common case, ahead of the search
  for (const ZoneName& zone : kZoneNames) {
    TimeScanner ahead = *this;
    if (!ahead.skip_ignoring_case(zone.full_name) && !ahead.skip_ignoring_case(zone.abbreviation)) continue;
    if (!ahead.at_end() && is_letter(ahead.rest_[0])) continue;
    *this = ahead;
    return zone.offset_minutes == 0 ? numeric_offset().value_or(0) : zone.offset_minutes * 60;
  }
  return std::nullopt;
}

}  // namespace lagline
