#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace date {
class time_zone;
}

namespace lagline {

/// UTC, a fixed offset, a zone of the system's database, or the process's own. Times are seconds since 1970.
class TimeZone {
 public:
  /// Which time is meant by a wall-clock reading that occurs twice, when the clocks go back.
  enum class Repeated { Earlier, Later };

  static TimeZone utc() { return {}; }
  static TimeZone local();
  static TimeZone fixed(int32_t offset_seconds);
  /// Reads UTC, +09, +0900, +09:00 or Area/City. Throws Error.
  static TimeZone parse(std::string_view text);

  /// True only for utc(), which prints as Z where +00:00 would not.
  [[nodiscard]] bool is_utc() const { return kind_ == Kind::Utc; }

  /// Seconds ahead of UTC.
  [[nodiscard]] int32_t offset_at(int64_t time) const {
    return kind_ == Kind::Utc || kind_ == Kind::Fixed ? offset_ : cached_offset_at(time);
  }
  /// JST, for example; empty for a fixed offset.
  [[nodiscard]] std::string abbreviation_at(int64_t time) const;

  /// The time at which this zone's clocks read `wall`. A skipped time (when clocks go forward) uses the earlier offset.
  [[nodiscard]] int64_t to_utc(int64_t wall, Repeated repeated = Repeated::Earlier) const;

  bool operator==(const TimeZone&) const = default;

 private:
  enum class Kind : uint8_t { Utc, Fixed, Named, Local };
  struct Rule {
    int32_t offset;
    std::string abbreviation;
  };

  [[nodiscard]] int32_t cached_offset_at(int64_t time) const;
  [[nodiscard]] Rule rule_at(int64_t time) const;

  const date::time_zone* named_ = nullptr;
  int32_t offset_ = 0;
  Kind kind_ = Kind::Utc;
};

/// The difference between two time zones that `millis` is close to, in half hours; else 0.
int64_t zone_offset_near(int64_t millis, int64_t threshold_ms);
/// UTC-12 and UTC+14, in half hours.
constexpr int64_t kWidestZoneOffset = 2 * 26;

}  // namespace lagline
