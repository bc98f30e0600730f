#include "pipeline/flow/backpressure_span.h"

#include <algorithm>

namespace lagline {
namespace {

// A shorter wait is an ordinary write, and leaves no backlog worth the name.
constexpr Duration kNotableHold = std::chrono::milliseconds(50);
constexpr size_t kMaxSpans = 64;

}  // namespace

void BackpressureSpan::add_hold(Duration time, std::string_view output) {
  held += time;
  if (time <= longest_hold) return;
  longest_hold = time;
  held_by = output;
}

bool BackpressureSpan::explains(Instant from, Instant to) const {
  const Duration overlap = std::min(to, end) - std::max(from, start);
  return held >= kNotableHold && held >= (end - start) / 2 && overlap > Duration::zero() && overlap >= (to - from) / 2;
}

void BackpressureHistory::add(BackpressureSpan span) {
  if (span.held < kNotableHold) return;
  const auto worth = [now = span.end](const BackpressureSpan& each) {
    return to_seconds(each.held) / (1 + std::abs(to_seconds(now - each.end)));
  };
  spans_.push_back(std::move(span));
  if (spans_.size() > kMaxSpans) spans_.erase(std::ranges::min_element(spans_, {}, worth));
}

void BackpressureHistory::add_or_extend(BackpressureSpan span) {
  if (spans_.empty() || span.start - spans_.back().end > span.held / 4) return add(std::move(span));
  BackpressureSpan& last = spans_.back();
  last.end = span.end;
  last.held += span.held - span.longest_hold;
  last.add_hold(span.longest_hold, span.held_by);
}

}  // namespace lagline
