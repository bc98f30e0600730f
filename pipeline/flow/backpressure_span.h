#pragma once

#include <string>
#include <vector>

#include "formats/instant.h"

namespace lagline {

/// A time in which a source was behind. A record that came after its start may have waited until its end.
struct BackpressureSpan {
  Instant start;
  Instant end;
  Duration held{0};     // the part of it spent waiting for room downstream
  std::string held_by;  // the output behind the longest wait; empty for the memory limit
  Duration longest_hold{0};

  void add_hold(Duration time, std::string_view output);
  /// Whether it was mostly spent waiting, and covers most of the time from `from` to `to`.
  [[nodiscard]] bool explains(Instant from, Instant to) const;
};

/// The past spans that are most likely to explain a late record yet to be seen.
class BackpressureHistory {
 public:
  void add(BackpressureSpan span);
  /// Like add(), but after a pause that is short beside its wait, it counts as more of the last one.
  void add_or_extend(BackpressureSpan span);
  [[nodiscard]] const std::vector<BackpressureSpan>& all() const { return spans_; }

 private:
  std::vector<BackpressureSpan> spans_;
};

}  // namespace lagline
