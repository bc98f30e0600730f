#pragma once

#include <array>
#include <optional>
#include <string>

#include "formats/record.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/latency/path.h"

namespace lagline {

/// From the best to the worst.
enum class Status { Ok, Idle, Late, Skewed, Stalled };
constexpr std::array<std::string_view, 5> kStatusNames{"ok", "idle", "late", "skewed", "stalled"};
constexpr std::string_view name_of(Status status) { return kStatusNames[static_cast<size_t>(status)]; }

/// What lies behind a status, where more is known than the hop.
enum class Cause { Unknown, BackPressure, CatchingUp, SlowConsumer, Zone, Clock };
constexpr std::array<std::string_view, 6> kCauseNames{"",     "back_pressure", "catching_up", "slow_consumer",
                                                      "zone", "clock"};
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

  /// Sets the fields status, blame, cause, reason and waiting.
  void write_to(Record& row) const;
};

/// The verdict from the records' stamps alone; the reason of an idle one is left to the caller. `slowest_place` says
/// where the slowest record is, for people.
Diagnosis diagnose(const Path& path, const WindowTally& tally, std::string_view slowest_place);

/// Sets the fields place, age_ms, records and bytes.
void write_backlog(const Backlog& backlog, Duration age, Record& out);

/// How the reason of every late window starts: "3 of 40 records took over 5.0 s (99th percentile 8.4 s)".
std::string describe_lateness(const WindowTally& tally);

std::string describe_millis(int64_t millis);

}  // namespace lagline
