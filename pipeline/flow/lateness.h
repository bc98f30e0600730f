#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "formats/instant.h"

namespace lagline {

/// How many records took too long over one hop, or went back in time on it. It is cheap enough for every record, and
/// small enough for every sender.
struct Lateness {
  /// Some of the records, with their mean times.
  struct Part {
    uint64_t count = 0;
    double sum_entered_ms = 0;
    double sum_left_ms = 0;

    [[nodiscard]] Instant entered() const { return mean_of(sum_entered_ms); }
    [[nodiscard]] Instant left() const { return mean_of(sum_left_ms); }

    void merge(const Part& other) {
      count += other.count;
      sum_entered_ms += other.sum_entered_ms;
      sum_left_ms += other.sum_left_ms;
    }

   private:
    [[nodiscard]] Instant mean_of(double sum) const {
      return nearest_instant(std::llround(sum / static_cast<double>(count)));
    }
  };

  /// `left` must be a clock's reading.
  void add(Instant entered, Instant left, Duration limit, uint64_t records = 1) {
    count += records;
    longest = std::max(longest, left - std::max(entered, Instant()));
    if (entered >= left - limit && entered <= left + limit) return;
    const auto sum_of = [&](Instant time) {
      return static_cast<double>(epoch_millis(time)) * static_cast<double>(records);
    };
    (entered < left ? late : early).merge({records, sum_of(entered), sum_of(left)});
  }

  void merge(const Lateness& other) {
    count += other.count;
    unmeasured += other.unmeasured;
    longest = std::max(longest, other.longest);
    late.merge(other.late);
    early.merge(other.early);
  }

  [[nodiscard]] std::optional<int64_t> longest_ms() const {
    return count > 0 ? std::optional(to_millis(longest)) : std::nullopt;
  }

  uint64_t count = 0;
  uint64_t unmeasured = 0;  // beside `count`: records whose event time is only the time of reading
  Part late;
  Part early;
  Duration longest = Duration::min();
};

}  // namespace lagline
