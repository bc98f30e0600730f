#include "pipeline/stream/query_clock.h"

#include <algorithm>

#include "formats/units.h"

namespace lagline {
namespace {

constexpr Duration kSmallestStep = std::chrono::seconds(1);
constexpr Duration kMinStepDelay = std::chrono::seconds(5);
constexpr Duration kMaxStepDelay = std::chrono::minutes(1);
constexpr Duration kLongestUptime = std::chrono::years(25);

}  // namespace

QueryClock::QueryClock(const Clock& clock, Reporter& reporter)
    : clock_(clock),
      reporter_(reporter),
      boot_id_(clock.boot_id()),
      now_(clock.now()),
      wall_(now_),
      uptime_(clock.uptime()),
      stepped_at_(uptime_ - kMaxStepDelay) {}

void QueryClock::save(ByteWriter& out) const {
  for (const Instant time : {now_, wall_}) out.signed_varint(epoch_nanos(time));
  for (const Duration uptime : {uptime_, stepped_at_}) out.signed_varint(uptime.count());
  out.text(boot_id_);
}

void QueryClock::restore(ByteReader& in) {
  now_ = in.clock_reading();
  const Instant wall = in.clock_reading();
  const Duration uptime(in.signed_within(0, kLongestUptime.count()));
  const Duration stepped_at(in.signed_within(-kMaxStepDelay.count(), uptime.count()));
  if (in.text() == boot_id_ && uptime <= uptime_) {
    wall_ = wall;
    uptime_ = uptime;
    stepped_at_ = stepped_at;
  } else {
    // The downtime is unknown. If the machine's clock is behind, NTP may be about to correct it.
    now_ = std::max(now_, wall_);
    stepped_at_ = uptime_;
  }
}

void QueryClock::restore(Instant time) { now_ = std::max(time, wall_); }

std::optional<Instant> QueryClock::follow(std::optional<Duration> window) {
  const Duration step_delay = std::clamp(window.value_or(kMinStepDelay), kMinStepDelay, kMaxStepDelay);
  const Instant wall = clock_.now();
  const Duration uptime = clock_.uptime();
  const Duration passed = uptime - std::exchange(uptime_, uptime);
  if (const Duration step = wall - std::exchange(wall_, wall) - passed; std::chrono::abs(step) > kSmallestStep) {
    stepped_at_ = uptime;
    const bool is_back = step < Duration::zero();
    reporter_.count_event(is_back ? "clock_set_back" : "clock_set_forward", 1, [&] {
      return fmt::format("the clock was set {} by {}; the query's time follows if it stays so for {}",
                         is_back ? "back" : "forward", describe_duration(std::chrono::abs(step)),
                         describe_duration(step_delay));
    });
  }
  const Instant steady = std::min(now_ + passed, kLatestClockReading);
  if (std::chrono::abs(wall - steady) > kSmallestStep && uptime - stepped_at_ < step_delay) {
    now_ = steady;
  } else if (now_ - wall <= step_delay) {
    now_ = std::max(now_, wall);
  } else {
    reporter_.log(LogLevel::Warn, "the query's time goes back by {}, to agree with the clock",
                  describe_duration(steady - wall));
    now_ = wall;
    return steady;
  }
  return std::nullopt;
}

Duration QueryClock::time_until(Instant deadline) const {
  using namespace std::chrono_literals;
  // While the time stands still, a near deadline does not get any closer.
  return std::max<Duration>(deadline - now_ - (clock_.uptime() - uptime_), now_ > wall_ ? 10ms : 1us);
}

}  // namespace lagline
