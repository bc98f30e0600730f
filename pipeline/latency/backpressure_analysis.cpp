#include "pipeline/latency/backpressure_analysis.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"

namespace lagline {
namespace {

/// Records that are on their way through an ordinary commit are not reported.
constexpr Duration kUsualTransit = std::chrono::milliseconds(100);

std::string because(const Wait& wait) { return wait.why.empty() ? "" : ", because " + wait.why; }

}  // namespace

BackpressureAnalysis::BackpressureAnalysis(const Context& from, Instant start, Instant end, Instant now)
    : from_(from),
      start_(start),
      end_(end),
      now_(now),
      waits_(find_waits(from.components, now)),
      slow_commits_(from.components.disk.slow_commits()) {
  const auto is_on_path = [&](const TaskStats& stats) {
    return (is_upstream(stats) || stats.reads == from.stream) &&
           std::ranges::find(from.ignored, stats.reporter.id()) == from.ignored.end();
  };
  std::erase_if(waits_, [&](const Wait& wait) {
    return !is_on_path(*wait.stats) || (wait.kind != Wait::Kind::Unread && wait.age(now) < kUsualTransit);
  });
  for (const TaskStats& stats : from.components.task_stats) {
    if (&stats.reporter == &from.monitor) monitor_.push_back({&stats, stats.spans()});
    if (!is_upstream(stats)) continue;
    if (stats.role == Role::Service) {
      buffer_ = &stats;
    } else {
      writers_.push_back({&stats, stats.spans()});
    }
  }
}

std::string BackpressureAnalysis::hop_of(const Wait& wait) const {
  if (!is_upstream(*wait.stats)) return from_.path.hop_out_of_stream();
  const bool is_before_source = wait.kind == Wait::Kind::Unread && wait.stats->role != Role::Service;
  return is_before_source ? from_.path.first_hop() : from_.path.hop_into_stream();
}

/// A waiting record has no group yet, so this goes by where the group's last records went, and when.
bool BackpressureAnalysis::holds_records_of(const Wait& wait, const Group& group, Status own) const {
  if (group.is_everything) return true;
  const Instant last_heard = group.last_heard.value_or(Instant());
  if (is_upstream(*wait.stats)) {
    const Instant last_passage = std::max(wait.since, wait.last_left) + from_.threshold;
    return last_heard < start_ && last_heard <= last_passage && wait.tags.may_hold(group.tag_hash);
  }
  // The report itself cannot see what it has not read.
  if (&wait.stats->reporter == &from_.monitor) return true;
  return own != Status::Late && own != Status::Skewed && last_heard >= wait.since - from_.threshold;
}

std::optional<Diagnosis> BackpressureAnalysis::stall_of(const Group& group, Status own) const {
  const auto nearness_to_cause = [](const Wait& wait) {
    // When a remote stream is down its readers fail too, but the records are with its writer.
    if (wait.failing) return wait.records > 0 || wait.bytes > 0 ? 3 : 2;
    return wait.kind == Wait::Kind::OutOfMemory ? 0 : 1;
  };
  const Wait* stuck = nullptr;
  for (const Wait& wait : waits_) {
    if (wait.age(now_) <= from_.threshold || wait.last_left >= start_ || !holds_records_of(wait, group, own)) continue;
    if (stuck == nullptr || nearness_to_cause(wait) > nearness_to_cause(*stuck)) stuck = &wait;
  }
  if (stuck == nullptr) return std::nullopt;
  return Diagnosis{Status::Stalled, hop_of(*stuck),
                   stuck->kind == Wait::Kind::Unread ? Cause::Unknown : Cause::BackPressure,
                   fmt::format("{} and none has left it{}.", stuck->describe(now_), because(*stuck)), waiting(*stuck)};
}

Diagnosis BackpressureAnalysis::refine(Diagnosis diagnosis, const WindowTally& tally, const Group& group) const {
  if (std::optional<Diagnosis> stalled = stall_of(group, diagnosis.status)) return std::move(*stalled);
  if (std::optional<Diagnosis> missed = tally.count == 0 ? missed_while_held() : std::nullopt)
    return std::move(*missed);
  if (std::optional<Diagnosis> slow = !is_trouble(diagnosis.status) && !stall() ? slow_consumer() : std::nullopt) {
    return std::move(*slow);
  }
  if (diagnosis.status == Status::Idle) diagnosis.reason = explain_idleness(group.last_heard);
  if (diagnosis.status == Status::Late) explain_lateness(diagnosis, tally, group);
  if (!waits_.empty() && diagnosis.status != Status::Ok) diagnosis.waiting = waiting(waits_.front());
  return diagnosis;
}

/// A report that was blocked can report on that time only afterwards.
std::optional<Diagnosis> BackpressureAnalysis::missed_while_held() const {
  const std::optional<BlockedSpan> blocked = blocked_during(monitor_, start_, end_);
  if (!blocked || blocked->span.held <= from_.threshold) return std::nullopt;
  return Diagnosis{
      Status::Stalled, from_.path.hop_out_of_stream(), Cause::BackPressure,
      fmt::format("The report read nothing of stream {}, because {} pushed back on it for {}.", from_.stream,
                  describe_holder(blocked->span.held_by), describe_duration(blocked->span.held))};
}

/// The query stamp is the monitor's own, so the other consumers' delay shows only in what waits for them.
std::optional<Diagnosis> BackpressureAnalysis::slow_consumer() const {
  const auto slow = std::ranges::find_if(waits_, [&](const Wait& wait) {
    return wait.stats->reads == from_.stream && &wait.stats->reporter != &from_.monitor &&
           wait.age(now_) > from_.threshold;
  });
  if (slow == waits_.end()) return std::nullopt;
  const bool is_catching_up =
      slow->since < from_.components.started && slow->kind == Wait::Kind::Unread && !slow->failing;
  const std::string why = is_catching_up      ? ", while it is catching up on what was there before lagline started"
                          : slow->why.empty() ? ", because it reads more slowly than they come"
                                              : because(*slow);
  return Diagnosis{Status::Late, from_.path.hop_out_of_stream(),
                   is_catching_up ? Cause::CatchingUp : Cause::SlowConsumer,
                   fmt::format("{}{}.", slow->describe(now_), why), waiting(*slow)};
}

std::string BackpressureAnalysis::explain_idleness(std::optional<Instant> last_heard) const {
  const std::string silence = last_heard ? "for " + describe_duration(end_ - *last_heard) : "yet";
  if (waits_.empty()) return fmt::format("No record has come {}, and none is waiting.", silence);
  if (stall())
    return fmt::format("No record has come {}. Those that are stalled are not known to be its own.", silence);
  return fmt::format("No record has come {}; {}, which is no stall yet.", silence, waits_.front().describe(now_));
}

void BackpressureAnalysis::explain_lateness(Diagnosis& diagnosis, const WindowTally& tally, const Group& group) const {
  const Evidence evidence = *tally.lateness();
  const Instant left = nearest_instant(evidence.mean_end_ms());
  const Instant entered = nearest_instant(epoch_millis(left) - evidence.mean_ms());
  const bool is_query_hop = evidence.range.from == from_.path.stream();
  const std::vector<SourceHistory>& sources = is_query_hop ? monitor_ : writers_;

  const auto explains_hop = [&](const Wait& wait) {
    return is_upstream(*wait.stats) && wait.stats->role == Role::Input && wait.kind == Wait::Kind::Unread &&
           !wait.why.empty() && hop_of(wait) == diagnosis.blame;
  };

  // A record gets its stream stamp as its commit begins, so a slow one shows on both sides of that stamp.
  const auto commit =
      std::ranges::find_if(slow_commits_, [&](const BackpressureSpan& each) { return each.explains(entered, left); });
  if (const auto downtime = from_.components.downtime.explaining(entered, left, from_.threshold)) {
    diagnosis.cause = Cause::OwnDowntime;
    diagnosis.downtime = downtime;
    diagnosis.reason = fmt::format("{}, because lagline on {} {}.", describe_lateness(tally),
                                   printable(from_.components.path_settings.node_name), downtime->describe());
  } else if (commit != slow_commits_.end() && evidence.range.to >= from_.path.stream()) {
    diagnosis.blame = from_.path.hop_into_stream();
    diagnosis.cause = Cause::BackPressure;
    diagnosis.reason = fmt::format("{}, because the disk held up a commit to stream {} for {}.",
                                   describe_lateness(tally), from_.stream, describe_duration(commit->held));
  } else if (const std::optional<BlockedSpan> blocked = blocked_during(sources, entered, left)) {
    const std::string symptom =
        std::exchange(diagnosis.blame, is_query_hop ? from_.path.hop_out_of_stream() : from_.path.hop_into_stream());
    diagnosis.cause = Cause::BackPressure;
    diagnosis.reason = fmt::format("{}, because back pressure from {} paused source {} for {}{}.",
                                   describe_lateness(tally), describe_holder(blocked->span.held_by),
                                   printable(blocked->stats->reporter.id()), describe_duration(blocked->span.held),
                                   symptom == diagnosis.blame ? "" : fmt::format(", which made {} look slow", symptom));
  } else if (const auto away = from_.components.downtime.absence_explaining(entered, left, from_.threshold);
             away && !is_query_hop) {
    diagnosis.cause = Cause::SenderAway;
    diagnosis.reason =
        fmt::format("{}, because sender {} was down or cut off for {}, until {}.", describe_lateness(tally),
                    printable(away->sender), describe_duration(away->to - away->from), to_iso8601(away->to));
  } else if (was_catching_up(sources, entered, left, group)) {
    diagnosis.cause = Cause::CatchingUp;
    diagnosis.reason = fmt::format("{}, because lagline is catching up on what was there before it started at {}{}.",
                                   describe_lateness(tally), to_iso8601(from_.components.started),
                                   waits_.empty() ? "" : "; " + waits_.front().describe(now_));
  } else if (diagnosis.cause == Cause::Zone) {
    if (!is_query_hop) return;
    // Both ends of this hop are instants of lagline's own, which no zone can shift.
    diagnosis.cause = Cause::Unknown;
    diagnosis.reason = fmt::format("{}, with {} on average in {}.", describe_lateness(tally),
                                   describe_millis(evidence.mean_ms()), diagnosis.blame);
  } else if (const auto wait = std::ranges::find_if(waits_, explains_hop); wait != waits_.end()) {
    diagnosis.reason = fmt::format("{}; {}{}.", describe_lateness(tally), wait->describe(now_), because(*wait));
  } else if (buffer_ != nullptr && evidence.range.to == from_.path.stream()) {
    diagnosis.reason =
        fmt::format("{}, with {} on average in {}, where they pass through the buffer of {}.", describe_lateness(tally),
                    describe_millis(evidence.mean_ms()), diagnosis.blame, printable(buffer_->reporter.id()));
  }
}

bool BackpressureAnalysis::was_catching_up(const std::vector<SourceHistory>& sources, Instant start, Instant end,
                                           const Group& group) const {
  const Instant started = from_.components.started;
  return start < started && std::ranges::any_of(sources, [&](const SourceHistory& source) {
           const Instant caught_up = source.stats->caught_up().value_or(now_);
           // The last run was reading this group's records. If few were left, they were late before it stopped.
           const bool had_a_backlog = !group.is_from_last_run || caught_up - started > from_.threshold;
           return had_a_backlog && source.stats->was_catching_up_at(end);
         });
}

/// A source that spent most of the time from `start` to `end` waiting, or working off what had piled up as it waited.
std::optional<BackpressureAnalysis::BlockedSpan> BackpressureAnalysis::blocked_during(
    const std::vector<SourceHistory>& sources, Instant start, Instant end) {
  for (const SourceHistory& source : sources) {
    for (const BackpressureSpan& span : source.spans) {
      if (span.explains(start, end)) return BlockedSpan{source.stats, span};
    }
  }
  return std::nullopt;
}

}  // namespace lagline
