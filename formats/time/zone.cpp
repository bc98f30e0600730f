#include "formats/time/zone.h"

#include <date/tz.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "formats/error.h"
#include "formats/text.h"
#include "formats/time/scanner.h"

namespace lagline {
namespace {

/// The library knows no daylight saving after 2037, so a later time borrows the last year before then in which
/// its date falls on the same weekday.
date::sys_seconds within_known_rules(date::sys_seconds time) {
  using namespace date::literals;
  const date::sys_days day = date::floor<date::days>(time);
  if (day < date::sys_days(2038_y / 1 / 1)) return time;
  const date::year_month_day calendar(day);
  for (date::year year = 2037_y;; --year) {
    const date::sys_days twin = date::sys_days(year / calendar.month() / 1) + (calendar.day() - 1_d);
    if (date::weekday(twin) == date::weekday(day)) return twin + (time - day);
  }
}

}  // namespace

TimeZone TimeZone::local() {
  TimeZone zone;
  zone.kind_ = Kind::Local;
  return zone;
}

TimeZone TimeZone::fixed(int32_t offset_seconds) {
  TimeZone zone;
  zone.kind_ = Kind::Fixed;
  zone.offset_ = offset_seconds;
  return zone;
}

TimeZone TimeZone::parse(std::string_view text) {
  if (equal_ignoring_case(text, "UTC") || text == "Z") return utc();
  TimeScanner scanner(text);
  if (const auto offset = scanner.numeric_offset(); offset && scanner.at_end()) return fixed(*offset);
  std::vector<std::string_view> names;
  for (const date::time_zone& named : date::get_tzdb().zones) {
    names.emplace_back(named.name());
    if (named.name() != text) continue;
    TimeZone zone;
    zone.kind_ = Kind::Named;
    zone.named_ = &named;
    return zone;
  }
  const auto nearest = text.size() > 4 ? nearest_word(text, names) : std::nullopt;
  fail("unknown time zone \"{}\"; {}", printable(text),
       nearest ? fmt::format("did you mean {}?", *nearest)
               : "write UTC, an offset like +09:00 or a name like Asia/Tokyo");
}

TimeZone::Rule TimeZone::rule_at(int64_t time) const {
  if (kind_ == Kind::Named) {
    const date::sys_info info = named_->get_info(within_known_rules(date::sys_seconds(std::chrono::seconds(time))));
    return {static_cast<int32_t>(info.offset.count()), info.abbrev};
  }
  // The C library answers for the process's zone, because the date library ignores TZ.
  if (kind_ == Kind::Local) {
    // One thread loads the zone's names before any reads them, in a way that ThreadSanitizer can follow.
    [[maybe_unused]] static const bool loaded = (tzset(), true);
    std::tm civil{};
    const std::time_t at = time;
    if (localtime_r(&at, &civil) != nullptr) return {static_cast<int32_t>(civil.tm_gmtoff), civil.tm_zone};
  }
  return {offset_, is_utc() ? "UTC" : ""};
}

int32_t TimeZone::cached_offset_at(int64_t time) const {
  struct Entry {
    const date::time_zone* zone = nullptr;
    int64_t hour = INT64_MIN;
    int32_t offset = 0;
  };
  thread_local std::array<Entry, 61> cache;
  const int64_t hour = floor_div(time, 3600);
  Entry& entry = cache[(static_cast<uint64_t>(hour) + std::hash<const void*>{}(named_)) % cache.size()];
  if (entry.hour == hour && entry.zone == named_) return entry.offset;
  const int32_t at_start = rule_at(hour * 3600).offset;
  if (at_start != rule_at(hour * 3600 + 3599).offset) return rule_at(time).offset;
  entry = {named_, hour, at_start};
  return at_start;
}

std::string TimeZone::abbreviation_at(int64_t time) const { return rule_at(time).abbreviation; }

int64_t TimeZone::to_utc(int64_t wall, Repeated repeated) const {
  const int32_t before = offset_at(wall - kSecondsPerDay);
  const int32_t after = offset_at(wall + kSecondsPerDay);
  if (before == after) return wall - before;
  const bool fits_before = offset_at(wall - before) == before;
  const bool fits_after = offset_at(wall - after) == after;
  return wall - (fits_after && (!fits_before || repeated == Repeated::Later) ? after : before);
}

int64_t zone_offset_near(int64_t millis, int64_t threshold_ms) {
  constexpr int64_t kMinuteMs = 60'000;
  constexpr int64_t kHalfHourMs = 30 * kMinuteMs;
  constexpr int64_t kOneDay = 2 * 24;  // which is far more often a wrong date
  if (std::abs(millis) < kHalfHourMs / 2 || std::abs(millis) > 100 * kHalfHourMs) return 0;
  const int64_t nearest = floor_div(millis + kHalfHourMs / 2, kHalfHourMs);
  const bool is_close = std::abs(millis - nearest * kHalfHourMs) <= std::clamp(threshold_ms, kMinuteMs, 5 * kMinuteMs);
  return is_close && std::abs(nearest) <= kWidestZoneOffset && std::abs(nearest) != kOneDay ? nearest : 0;
}

}  // namespace lagline
