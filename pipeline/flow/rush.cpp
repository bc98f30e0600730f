#include "pipeline/flow/rush.h"

#include <algorithm>

namespace lagline {
namespace {

// A shorter wait is an ordinary write, and leaves no backlog worth the name.
constexpr Duration kNotableHold = std::chrono::milliseconds(50);
constexpr size_t kMostRushes = 64;

}  // namespace

void Rush::add_hold(Duration time, std::string_view output) {
  held += time;
  if (time <= longest_hold) return;
  longest_hold = time;
  held_by = output;
}

bool Rush::explains(Instant from, Instant to) const {
  const Duration overlap = std::min(to, end) - std::max(from, start);
  return held >= kNotableHold && held >= (end - start) / 2 && overlap > Duration::zero() && overlap >= (to - from) / 2;
}

void RushLog::add(Rush rush) {
  if (rush.held < kNotableHold) return;
  const auto worth = [now = rush.end](const Rush& each) {
    return to_seconds(each.held) / (1 + std::abs(to_seconds(now - each.end)));
  };
  rushes_.push_back(std::move(rush));
  if (rushes_.size() > kMostRushes) rushes_.erase(std::ranges::min_element(rushes_, {}, worth));
}

void RushLog::add_or_extend(Rush rush) {
  if (rushes_.empty() || rush.start - rushes_.back().end > rush.held / 4) return add(std::move(rush));
  Rush& last = rushes_.back();
  last.end = rush.end;
  last.held += rush.held - rush.longest_hold;
  last.add_hold(rush.longest_hold, rush.held_by);
}

}  // namespace lagline
