#pragma once

#include <string>
#include <vector>

#include "formats/instant.h"

namespace lagline {

/// A stretch of time in which work was waiting throughout: what came after its start may have waited until its end.
struct Rush {
  Instant start;
  Instant end;
  Duration held{0};     // the part of it spent waiting for room downstream
  std::string held_by;  // the output behind the longest wait; empty for the memory limit
  Duration longest_hold{0};

  void add_hold(Duration time, std::string_view output);
  /// Whether it was mostly spent waiting, and covers most of the time from `from` to `to`.
  [[nodiscard]] bool explains(Instant from, Instant to) const;
};

/// The past rushes that are most likely to explain a late record yet to be seen.
class RushLog {
 public:
  void add(Rush rush);
  /// Like add(), but after a pause that is short beside its wait, it counts as more of the last one.
  void add_or_extend(Rush rush);
  [[nodiscard]] const std::vector<Rush>& all() const { return rushes_; }

 private:
  std::vector<Rush> rushes_;
};

}  // namespace lagline
