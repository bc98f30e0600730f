#include "formats/time/scanner.h"

#include "formats/time/zone_names.h"

namespace lagline {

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
  TimeScanner counted = ahead;
  const bool has_three_digits = counted.digits(3, 3) && !counted.digits(1, 1);
  const auto hours = ahead.digits(1, has_three_digits ? 1 : 2);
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

std::optional<int32_t> TimeScanner::common_offset() {
  if (rest_.empty() || !is_letter(rest_[0])) return numeric_offset();
  if (rest_.size() == 1 && skip('Z')) return 0;  // the common case, ahead of the search
  for (const ZoneName& zone : common_zone_names()) {
    TimeScanner ahead = *this;
    if (!ahead.skip_ignoring_case(zone.full_name) && !ahead.skip_ignoring_case(zone.abbreviation)) continue;
    if (!ahead.at_end() && is_letter(ahead.rest_[0])) continue;
    *this = ahead;
    return zone.offset_minutes == 0 ? numeric_offset().value_or(0) : zone.offset_minutes * 60;
  }
  return std::nullopt;
}

std::optional<int32_t> TimeScanner::offset() {
  TimeScanner common = *this;
  const std::optional<int32_t> usual = common.common_offset();
  const std::optional<int32_t> rare =
      common.at_end() || rest_.empty() || !is_letter(rest_[0]) ? std::nullopt : ruby_zone();
  if (rare && rest_.size() < common.rest_.size()) return rare;
  *this = common;
  return usual;
}

std::optional<int32_t> TimeScanner::ruby_zone() {
  constexpr size_t kLongestName = 17;
  const std::string lower = ascii_lower(rest_.substr(0, kLongestName));
  for (size_t size = lower.size(); size > 0; --size) {
    if (size < rest_.size() && is_letter(rest_[size])) continue;
    const std::optional<int32_t> standard = offset_of_zone_name(std::string_view(lower).substr(0, size));
    if (!standard) continue;
    rest_.remove_prefix(size);
    if (skip_ignoring_case(" daylight time") || skip_ignoring_case(" dst")) return *standard + 3600;
    skip_ignoring_case(" standard time");
    return standard;
  }
  return std::nullopt;
}

}  // namespace lagline
