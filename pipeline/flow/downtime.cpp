#include "pipeline/flow/downtime.h"

#include <utility>

#include "formats/time/iso8601.h"
#include "formats/units.h"

namespace lagline {
namespace {

void keep(std::deque<Downtime::Span>& spans, Downtime::Span span) {
  constexpr size_t kMaxKept = 16;
  spans.push_back(std::move(span));
  if (spans.size() > kMaxKept) spans.pop_front();
}

std::optional<Downtime::Span> find_explaining(const std::deque<Downtime::Span>& spans, Instant entered, Instant left,
                                              Duration allowed) {
  for (const Downtime::Span& span : spans) {
    // A sender that backs off may stay away for as long again, and then has to catch up.
    const Duration overlap = std::min(left, span.to) - std::max(entered, span.from);
    if (entered >= span.from - allowed && overlap > Duration::zero() && overlap >= (left - entered) / 3) return span;
  }
  return std::nullopt;
}

}  // namespace

std::string Downtime::Span::describe() const {
  return fmt::format("was stopped or frozen for {}, until {}", describe_duration(to - from), to_iso8601(to));
}

void Downtime::note_restart(Instant last_alive, Instant now) {
  const std::lock_guard lock(mutex_);
  if (last_alive < now) spans_.push_back({last_alive, now});
}

void Downtime::note_freeze(Span span) {
  const std::lock_guard lock(mutex_);
  add_freeze(std::move(span));
}

void Downtime::add_freeze(Span span) const {
  time_frozen_ += span.to - span.from;
  keep(spans_, std::move(span));
}

void Downtime::note_absence(Span span) {
  const std::lock_guard lock(mutex_);
  keep(absences_, std::move(span));
}

void Downtime::detect_freezes(const Clock& clock, Duration longest_gap) {
  const std::lock_guard lock(mutex_);
  clock_ = &clock;
  longest_gap_ = longest_gap;
  last_alive_ = clock.uptime();
}

std::unique_lock<std::mutex> Downtime::lock_and_look() const {
  std::unique_lock lock(mutex_);
  if (clock_ == nullptr) return lock;
  const Duration uptime = clock_->uptime();
  if (const Duration gap = uptime - std::exchange(last_alive_, uptime); gap > longest_gap_) {
    const Instant now = clock_->now();
    add_freeze({now - gap, now});
  }
  return lock;
}

std::optional<Downtime::Span> Downtime::explaining(Instant entered, Instant left, Duration allowed) const {
  const auto lock = lock_and_look();
  return find_explaining(spans_, entered, left, allowed);
}

std::optional<Downtime::Span> Downtime::absence_explaining(Instant entered, Instant left, Duration allowed) const {
  const std::lock_guard lock(mutex_);
  return find_explaining(absences_, entered, left, allowed);
}

Instant Downtime::last_end() const {
  const auto lock = lock_and_look();
  return spans_.empty() ? Instant() : spans_.back().to;
}

Duration Downtime::time_frozen() const {
  const auto lock = lock_and_look();
  return time_frozen_;
}

}  // namespace lagline
