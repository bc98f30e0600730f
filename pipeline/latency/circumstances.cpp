#include "pipeline/latency/circumstances.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"

namespace lagline {
namespace {

/// From a source's last read to the stamp that its last record gets.
constexpr Duration kTimeToStamp = std::chrono::milliseconds(100);
/// Records that are on their way through an ordinary commit are not worth a word.
constexpr Duration kUsualTransit = std::chrono::milliseconds(100);

std::string because(const Wait& wait) { return wait.why.empty() ? "" : ", because " + wait.why; }

}  // namespace

Circumstances::Circumstances(const Viewpoint& from, Instant start, Instant end, Instant now)
    : from_(from),
      start_(start),
      end_(end),
      now_(now),
      waits_(find_waits(from.roster, now)),
      slow_commits_(from.roster.disk.slow_commits()) {
  const auto is_on_path = [&](const Station& station) {
    return (is_upstream(station) || station.reads == from.stream) &&
           std::ranges::find(from.ignored, station.reporter.id()) == from.ignored.end();
  };
  std::erase_if(waits_, [&](const Wait& wait) {
    return !is_on_path(*wait.station) || (wait.kind != Wait::Kind::Unread && wait.age(now) < kUsualTransit);
  });
  for (const Station& station : from.roster.stations) {
    if (&station.reporter == &from.monitor) monitor_.push_back({&station, station.rushes()});
    if (!is_upstream(station)) continue;
    if (station.role == Role::Sender) {
      buffer_ = &station;
    } else {
      writers_.push_back({&station, station.rushes()});
    }
  }
}

std::string Circumstances::hop_of(const Wait& wait) const {
  if (!is_upstream(*wait.station)) return from_.path.hop_out_of_stream();
  const bool is_before_source = wait.kind == Wait::Kind::Unread && wait.station->role != Role::Sender;
  return is_before_source ? from_.path.first_hop() : from_.path.hop_into_stream();
}

std::optional<Diagnosis> Circumstances::stall() const {
  const auto nearness_to_cause = [](const Wait& wait) {
    // When a remote stream is down its readers fail too, but the records are with its writer.
    if (wait.failing) return wait.records > 0 || wait.bytes > 0 ? 3 : 2;
    return wait.kind == Wait::Kind::OutOfMemory ? 0 : 1;
  };
  const Wait* stuck = nullptr;
  for (const Wait& wait : waits_) {
    if (wait.age(now_) <= from_.threshold || wait.last_left >= start_) continue;
    if (stuck == nullptr || nearness_to_cause(wait) > nearness_to_cause(*stuck)) stuck = &wait;
  }
  if (stuck == nullptr) return std::nullopt;
  return Diagnosis{Status::Stalled, hop_of(*stuck),
                   stuck->kind == Wait::Kind::Unread ? Cause::Unknown : Cause::BackPressure,
                   fmt::format("{} and none has left it{}.", stuck->describe(now_), because(*stuck)), waiting(*stuck)};
}

Diagnosis Circumstances::refine(Diagnosis diagnosis, const WindowTally& tally,
                                std::optional<Instant> last_heard) const {
  if (std::optional<Diagnosis> stalled = stall()) return std::move(*stalled);
  if (std::optional<Diagnosis> missed = tally.count == 0 ? missed_while_held() : std::nullopt)
    return std::move(*missed);
  if (std::optional<Diagnosis> slow = diagnosis.status < Status::Late ? slow_consumer() : std::nullopt) {
    return std::move(*slow);
  }
  if (diagnosis.status == Status::Idle) diagnosis.reason = explain_idleness(last_heard);
  if (diagnosis.status == Status::Late) explain_lateness(diagnosis, tally);
  if (!waits_.empty() && diagnosis.status != Status::Ok) diagnosis.waiting = waiting(waits_.front());
  return diagnosis;
}

/// A report that was blocked can speak of that time only afterwards.
std::optional<Diagnosis> Circumstances::missed_while_held() const {
  const std::optional<Holdup> holdup = holdup_during(monitor_, start_, end_);
  if (!holdup || holdup->rush.held <= from_.threshold) return std::nullopt;
  return Diagnosis{
      Status::Stalled, from_.path.hop_out_of_stream(), Cause::BackPressure,
      fmt::format("The report read nothing of stream {}, because {} pushed back on it for {}.", from_.stream,
                  describe_holder(holdup->rush.held_by), describe_duration(holdup->rush.held))};
}

/// The query stamp is the monitor's own, so the other consumers' delay shows only in what waits for them.
std::optional<Diagnosis> Circumstances::slow_consumer() const {
  const auto slow = std::ranges::find_if(waits_, [&](const Wait& wait) {
    return wait.station->reads == from_.stream && &wait.station->reporter != &from_.monitor &&
           wait.age(now_) > from_.threshold;
  });
  if (slow == waits_.end()) return std::nullopt;
  const bool is_catching_up = slow->since < from_.roster.started && slow->kind == Wait::Kind::Unread && !slow->failing;
  const std::string why = is_catching_up      ? ", while it is catching up on what was there before lagline started"
                          : slow->why.empty() ? ", because it reads more slowly than they come"
                                              : because(*slow);
  return Diagnosis{Status::Late, from_.path.hop_out_of_stream(),
                   is_catching_up ? Cause::CatchingUp : Cause::SlowConsumer,
                   fmt::format("{}{}.", slow->describe(now_), why), waiting(*slow)};
}

std::string Circumstances::explain_idleness(std::optional<Instant> last_heard) const {
  const std::string silence = last_heard ? "for " + describe_duration(end_ - *last_heard) : "yet";
  if (waits_.empty()) return fmt::format("No record has come {}, and none is waiting.", silence);
  return fmt::format("No record has come {}; {}, which is no stall yet.", silence, waits_.front().describe(now_));
}

void Circumstances::explain_lateness(Diagnosis& diagnosis, const WindowTally& tally) const {
  const Evidence evidence = *tally.lateness();
  const Instant left = nearest_instant(evidence.mean_end_ms());
  const Instant entered = nearest_instant(epoch_millis(left) - evidence.mean_ms());
  const bool is_query_hop = evidence.stretch.from == from_.path.stream();
  const std::vector<SourceHistory>& sources = is_query_hop ? monitor_ : writers_;

  const auto explains_hop = [&](const Wait& wait) {
    return is_upstream(*wait.station) && wait.station->role == Role::Intake && wait.kind == Wait::Kind::Unread &&
           !wait.why.empty() && hop_of(wait) == diagnosis.blame;
  };

  // A record gets its stream stamp as its commit begins, so a slow one shows on both sides of that stamp.
  const auto commit =
      std::ranges::find_if(slow_commits_, [&](const Rush& each) { return each.explains(entered, left); });
  if (commit != slow_commits_.end() && evidence.stretch.to >= from_.path.stream()) {
    diagnosis.blame = from_.path.hop_into_stream();
    diagnosis.cause = Cause::BackPressure;
    diagnosis.reason = fmt::format("{}, because the disk held up a commit to stream {} for {}.",
                                   describe_lateness(tally), from_.stream, describe_duration(commit->held));
  } else if (const std::optional<Holdup> holdup = holdup_during(sources, entered, left)) {
    const std::string symptom =
        std::exchange(diagnosis.blame, is_query_hop ? from_.path.hop_out_of_stream() : from_.path.hop_into_stream());
    diagnosis.cause = Cause::BackPressure;
    diagnosis.reason = fmt::format("{}, because back pressure from {} paused source {} for {}{}.",
                                   describe_lateness(tally), describe_holder(holdup->rush.held_by),
                                   printable(holdup->station->reporter.id()), describe_duration(holdup->rush.held),
                                   symptom == diagnosis.blame ? "" : fmt::format(", which made {} look slow", symptom));
  } else if (was_catching_up(sources, entered, left)) {
    diagnosis.cause = Cause::CatchingUp;
    diagnosis.reason = fmt::format("{}, because lagline is catching up on what was there before it started at {}{}.",
                                   describe_lateness(tally), to_iso8601(from_.roster.started),
                                   waits_.empty() ? "" : "; " + waits_.front().describe(now_));
  } else if (diagnosis.cause == Cause::Zone) {
    if (!is_query_hop) return;
    // Both ends of this hop are instants of lagline's own, which no zone can shift.
    diagnosis.cause = Cause::Unknown;
    diagnosis.reason = fmt::format("{}, with {} on average in {}.", describe_lateness(tally),
                                   describe_millis(evidence.mean_ms()), diagnosis.blame);
  } else if (const auto wait = std::ranges::find_if(waits_, explains_hop); wait != waits_.end()) {
    diagnosis.reason = fmt::format("{}; {}{}.", describe_lateness(tally), wait->describe(now_), because(*wait));
  } else if (buffer_ != nullptr && evidence.stretch.to == from_.path.stream()) {
    diagnosis.reason =
        fmt::format("{}, with {} on average in {}, where they pass through the buffer of {}.", describe_lateness(tally),
                    describe_millis(evidence.mean_ms()), diagnosis.blame, printable(buffer_->reporter.id()));
  }
}

bool Circumstances::was_catching_up(const std::vector<SourceHistory>& sources, Instant start, Instant end) const {
  return start < from_.roster.started && std::ranges::any_of(sources, [&](const SourceHistory& source) {
           return end <= source.station->caught_up().value_or(now_) + kTimeToStamp;
         });
}

/// A source that spent most of the time from `start` to `end` waiting, or working off what had piled up as it waited.
std::optional<Circumstances::Holdup> Circumstances::holdup_during(const std::vector<SourceHistory>& sources,
                                                                  Instant start, Instant end) {
  for (const SourceHistory& source : sources) {
    for (const Rush& rush : source.rushes) {
      if (rush.explains(start, end)) return Holdup{source.station, rush};
    }
  }
  return std::nullopt;
}

}  // namespace lagline
