#pragma once

#include <chrono>
#include <cstdint>

#include "formats/error.h"

namespace lagline {

using Duration = std::chrono::nanoseconds;
/// The time of a record or a clock. It spans the years 1678 to 2261.
using Instant = std::chrono::sys_time<Duration>;

constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
constexpr int64_t floor_mod(int64_t a, int64_t b) { return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); }

constexpr int64_t kNanosPerMilli = 1'000'000;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

constexpr int64_t epoch_nanos(Instant time) { return time.time_since_epoch().count(); }
constexpr int64_t epoch_millis(Instant time) { return floor_div(epoch_nanos(time), kNanosPerMilli); }
constexpr Instant instant_from_nanos(int64_t nanos) { return Instant(Duration(nanos)); }
constexpr Instant instant_from_millis(int64_t millis) { return instant_from_nanos(millis * kNanosPerMilli); }
/// Clamps milliseconds that may be out of range for an Instant, or for the difference of two Instants.
constexpr Instant nearest_instant(int64_t millis) {
  constexpr int64_t kFarthest = INT64_MAX / kNanosPerMilli / 2;
  return instant_from_millis(millis < -kFarthest ? -kFarthest : millis > kFarthest ? kFarthest : millis);
}
/// Linux cannot be set to a later time, which is in 2232, nor to one before 1970.
constexpr Instant kLatestClockReading = Instant::max() - std::chrono::days(30 * 365);
/// Cut toward zero.
constexpr int64_t to_millis(Duration span) { return span.count() / kNanosPerMilli; }
constexpr double to_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

/// A time parsed from text. It is like an Instant, but can hold any year.
struct Moment {
  int64_t seconds = 0;  // since 1970
  int32_t nanos = 0;    // 0 to 999,999,999

  static constexpr Moment of(Instant time) {
    return {floor_div(epoch_nanos(time), kNanosPerSecond),
            static_cast<int32_t>(floor_mod(epoch_nanos(time), kNanosPerSecond))};
  }
  static constexpr Moment from_millis(int64_t millis) {
    return {floor_div(millis, 1000), static_cast<int32_t>(floor_mod(millis, 1000) * kNanosPerMilli)};
  }

  [[nodiscard]] constexpr int64_t millis() const { return seconds * 1000 + nanos / kNanosPerMilli; }
  [[nodiscard]] Result<Instant> instant() const {
    constexpr int64_t kMaxSeconds = INT64_MAX / kNanosPerSecond - 1;
    if (seconds > kMaxSeconds || seconds < -kMaxSeconds) return Failure{"the year is not between 1678 and 2261"};
    return instant_from_nanos(seconds * kNanosPerSecond + nanos);
  }

  bool operator==(const Moment&) const = default;
};

}  // namespace lagline
