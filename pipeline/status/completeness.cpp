#include "pipeline/status/completeness.h"

#include "pipeline/buffer/figures.h"

namespace lagline {
namespace {

constexpr Duration kMargin = PathSettings::kReadMargin;
constexpr Duration kLongestStepIgnored = std::chrono::seconds(1);
constexpr size_t kMaxStreamMarks = 1024;

Instant earliest_in_buffer(const ComponentRegistry& components, const Route& route) {
  const BufferGauge* buffer = components.buffer_of(*route.output);
  return buffer != nullptr ? buffer->earliest_waiting() : Instant::max();
}

}  // namespace

Instant Completeness::of_source(const TaskStats& source) const {
  const Instant emitted_until = source.emitted_until;
  const Instant upstream = senders_.complete_until(source.reporter);
  return std::min({emitted_until, upstream, source.earliest_unfinished()});
}

Instant Completeness::of(const Route& route, Instant now) const {
  {
    const std::lock_guard lock(mutex_);
    if (step_back() || records_before_step_.contains(route.output)) return {};
  }
  Instant until = now;
  for (const TaskStats* source : route.sources) until = std::min(until, of_source(*source));
  return std::min(until, earliest_in_buffer(components_, route));
}

std::optional<Duration> Completeness::step_back() const {
  // In this order, a pause between the two readings looks like a step forward.
  const Duration uptime = clock_.uptime();
  const Duration step = booted_ ? *booted_ - (clock_.now() - uptime) : Duration::zero();
  return step > kLongestStepIgnored ? std::optional(step) : std::nullopt;
}

bool Completeness::has_records_from_before_a_step() const {
  const std::lock_guard lock(mutex_);
  return step_back() || !records_before_step_.empty();
}

void Completeness::distrust_waiting_records() {
  const std::lock_guard lock(mutex_);
  distrust_locked();
}

void Completeness::distrust_locked() {
  for (const Route& route : components_.routes) records_before_step_[route.output] = route.output->records_in();
}

void Completeness::follow_clock() {
  const std::lock_guard lock(mutex_);
  if (const std::optional<Duration> step = step_back()) {
    senders_.set_back(*step);
    streams_.clear();
    last_looks_.clear();
    for (TaskStats& stats : components_.task_stats) stats.emitted_until = shifted(stats.emitted_until, -*step);
    distrust_locked();
  }
  const Instant now = clock_.now();
  const Instant booted = now - clock_.uptime();
  if (booted - std::exchange(booted_, booted).value_or(booted) > kLongestStepIgnored) last_step_ = now;
  std::erase_if(records_before_step_, [](const auto& each) {
    const Reporter::Counts counts = each.first->counts();
    return counts.in - counts.waiting() >= each.second;
  });
}

void Completeness::note_streams(Instant now) {
  follow_clock();
  std::map<std::string, Instant> complete;
  for (const TaskStats& stats : components_.task_stats) {
    if (stats.role == Role::Consumer) complete[stats.reads] = now - kMargin;
  }
  for (const Route& route : components_.routes) {
    const auto stream = complete.find(route.stream);
    if (stream == complete.end()) continue;
    // A consumer whose tags are not known may seem to reach its own stream, and would then wait for itself.
    Route writers = route;
    std::erase_if(writers.sources, [&](const TaskStats* source) {
      return source->role == Role::Consumer && (source->reads == route.stream || !source->feeds(route.stream));
    });
    stream->second = std::min(stream->second, of(writers, now));
  }
  for (const auto& [stream, until] : complete) {
    std::vector<StreamMark>& marks = streams_[stream];
    while (!marks.empty() && marks.back().at > now) marks.pop_back();
    // The old marks grow ever sparser, which only makes a consumer that is far behind seem a little further behind.
    size_t place = 0;
    if (marks.size() >= kMaxStreamMarks) std::erase_if(marks, [&](const StreamMark&) { return place++ % 2 != 0; });
    marks.push_back({now, until});
  }
}

Instant Completeness::of_stream_before(const std::string& stream, Instant arrival) const {
  const std::vector<StreamMark>& marks = streams_.at(stream);
  const auto after = std::ranges::lower_bound(marks, arrival, {}, &StreamMark::at);
  return after != marks.begin() ? std::prev(after)->complete_until : Instant();
}

void Completeness::note_waits(std::span<const Wait> waits, Instant now) {
  for (TaskStats& stats : components_.task_stats) {
    if (stats.role == Role::Service) continue;
    Instant oldest = Instant::max();
    for (const Wait& wait : waits) {
      if (wait.stats != &stats || wait.unfinished) continue;
      oldest = std::min({oldest, wait.since, wait.may_be_older ? stats.read_until() : wait.since});
    }
    if (stats.role == Role::Input) {
      // It may still be finding its files.
      if (!stats.caught_up() && oldest == Instant::max() && stats.reporter.records_in() == 0) continue;
      const Instant until = std::max(std::min(oldest, now), Instant() + kMargin) - kMargin;
      stats.emitted_until = std::max(std::min(stats.emitted_until.load(), now), until);
      continue;
    }
    // What a consumer has just read, and not yet emitted, shows nowhere. By the next look it does.
    const Instant until = of_stream_before(stats.reads, oldest);
    stats.emitted_until = std::min(until, std::exchange(last_looks_[&stats], until));
  }
}

}  // namespace lagline
