#pragma once

#include <cmath>
#include <random>

#include "pipeline/buffer/options.h"

namespace lagline {

/// One unbroken run of failed sends.
class Retry {
 public:
  Retry(const RetryOptions& options, bool has_secondary, Instant now) : start(now), next(now), options_(options) {
    if (options.forever) return;
    double span = std::min(to_seconds(options.timeout.value_or(Duration::max())), kLongestSeconds);
    if (has_secondary && options.max_times) {
      double waits = 0;
      for (int64_t step = 0; step < *options.max_times && waits < span; ++step) waits += wait_after(step);
      span = std::min(span, waits);
    }
    deadline_ = now + duration_of(has_secondary ? span * options.secondary_threshold : span);
  }

  /// Whether a failure at `now` is the last that is allowed.
  [[nodiscard]] bool is_exhausted(Instant now) const {
    return !options_.forever && (now >= deadline_ || steps >= options_.max_times.value_or(INT64_MAX));
  }

  /// Sets the time of the next try.
  void back_off(Instant now, std::minstd_rand& random) {
    const double spread = options_.randomize ? std::uniform_real_distribution(0.875, 1.125)(random) : 1;
    next = now + duration_of(wait_after(steps++) * spread);
    if (now < deadline_) next = std::min(next, deadline_);
  }

  /// Puts the next try off, as the destination asks.
  void wait_at_least(Instant now, Duration wait) {
    if (wait <= Duration::zero()) return;
    const Instant asked = now + std::min<Duration>(wait, std::chrono::hours(1));
    next = std::max(next, now < deadline_ ? std::min(asked, deadline_) : asked);
  }

  const Instant start;
  Instant next;
  int64_t steps = 0;

 private:
  static constexpr double kLongestSeconds = 1e9;

  static Duration duration_of(double seconds) {
    return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
  }

  [[nodiscard]] double wait_after(int64_t step) const {
    const double growth = options_.type == RetryOptions::Type::Periodic ? 1 : std::pow(options_.base, step);
    const double longest = to_seconds(options_.max_interval.value_or(Duration::max()));
    return std::min({to_seconds(options_.wait) * growth, longest, kLongestSeconds});
  }

  const RetryOptions& options_;
  Instant deadline_ = Instant::max();
};

}  // namespace lagline
