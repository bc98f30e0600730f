#include "pipeline/incidents/trend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "formats/units.h"

namespace lagline {

std::string_view name_of(Trend trend) {
  constexpr std::array<std::string_view, 3> kNames{"better", "steady", "worse"};
  return kNames[static_cast<size_t>(trend)];
}

void TrendTracker::note(double extent, Duration now, Duration window) {
  constexpr size_t kSamples = 4;
  greatest_ = std::max(greatest_, extent);
  // A report's windows end a little unevenly.
  if (!samples_.empty() && now - samples_.back().at < window * 3 / 4) return;
  samples_.push_back({now, std::exchange(greatest_, 0)});
  if (samples_.size() > kSamples) samples_.pop_front();
}

std::optional<Trend> TrendTracker::trend(Duration now) const {
  if (samples_.size() < 2) return std::nullopt;
  const Sample& first = samples_.front();
  const Sample& last = samples_.back();
  const Duration span = last.at - first.at;
  if (now - last.at > 2 * span) return std::nullopt;
  // An age of hours that grows with the clock changes by little of itself.
  const double noise = std::min(std::max(first.extent, last.extent) / 6, std::max(to_seconds(span) / 4, 1.0));
  const double change = last.extent - first.extent;
  return std::abs(change) <= noise ? Trend::Steady : change < 0 ? Trend::Better : Trend::Worse;
}

}  // namespace lagline
