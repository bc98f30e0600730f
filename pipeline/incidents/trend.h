#pragma once

#include <deque>
#include <optional>
#include <string_view>

#include "formats/instant.h"

namespace lagline {

enum class Trend : uint8_t { Better, Steady, Worse };
std::string_view name_of(Trend trend);

/// Tells from an incident's Finding::extent over its last few windows which way it is going. Times are uptimes.
class TrendTracker {
 public:
  void note(double extent, Duration now, Duration window);
  /// Nothing while it has too little evidence, or none that is recent.
  [[nodiscard]] std::optional<Trend> trend(Duration now) const;

 private:
  struct Sample {
    Duration at;
    double extent;  // the greatest since the sample before, as a queue's age falls with each chunk that leaves
  };

  std::deque<Sample> samples_;
  double greatest_ = 0;
};

}  // namespace lagline
