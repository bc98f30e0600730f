#include "pipeline/stream/query_clock.h"

#include <algorithm>

#include "formats/units.h"

namespace lagline {

void QueryClock::start() {
  wall_ = clock_.now();
  if (now_ > wall_ + kLongestSleep) report_wall_behind();
}

void QueryClock::follow() {
  const Instant wall = clock_.now();
  const Duration passed = wall - std::exchange(wall_, wall);
  if (passed < -kLongestSleep) report_wall_behind();
  // A longer time between two looks than a sleep explains is taken for the clock being put right again.
  now_ = std::max(wall, now_ + std::clamp(passed, Duration::zero(), 2 * kLongestSleep) / 2);
}

void QueryClock::report_wall_behind() const {
  reporter_.count_event("clock_set_back", 1, [&] {
    return fmt::format("the clock is {} behind the query's time, which runs at half speed until they meet",
                       describe_duration(now_ - wall_));
  });
}

}  // namespace lagline
