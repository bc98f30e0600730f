#pragma once

#include <array>
#include <optional>
#include <string>

#include "formats/record.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/flow/downtime.h"
#include "pipeline/flow/status.h"
#include "pipeline/latency/path.h"

namespace lagline {

/// What lies behind a status, where more is known than the hop.
enum class Cause { Unknown, BackPressure, CatchingUp, SlowConsumer, Zone, Clock, OwnDowntime, SenderAway };
constexpr std::array<std::string_view, 8> kCauseNames{"",     "back_pressure", "catching_up",  "slow_consumer",
                                                      "zone", "clock",         "own_downtime", "sender_away"};
constexpr std::string_view name_of(Cause cause) { return kCauseNames[static_cast<size_t>(cause)]; }

/// The verdict on one group in one window.
struct Diagnosis {
  struct Waiting {
    Backlog backlog;
    Duration age;
  };

  Status status = Status::Ok;
  std::string blame;  // a hop's name, or empty
  Cause cause = Cause::Unknown;
  std::string reason;  // a sentence, unless the status is ok
  std::optional<Waiting> waiting;
  std::optional<Downtime::Span> downtime;  // with the cause OwnDowntime

  /// The age of the oldest waiting record, if that is what the verdict is about.
  [[nodiscard]] std::optional<Duration> age_of_queue() const {
    const bool is_queue = status == Status::Stalled || cause == Cause::SlowConsumer;
    return is_queue && waiting ? std::optional(waiting->age) : std::nullopt;
  }
  /// Sets the fields status, blame, cause, reason and waiting.
  void write_to(Record& row) const;
};

/// The verdict from the records' stamps alone; the reason of an idle one is left to the caller. `slowest_place` says
/// where the slowest record is, for people.
Diagnosis diagnose(const Path& path, const WindowTally& tally, std::string_view slowest_place);

/// How the reason of every late window starts: "3 of 40 records took over 5.0 s (99th percentile 8.4 s)".
std::string describe_lateness(const WindowTally& tally);

std::string describe_millis(int64_t millis);

}  // namespace lagline
