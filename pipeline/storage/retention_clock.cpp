#include "pipeline/storage/retention_clock.h"

#include "formats/bytes.h"

namespace lagline {
namespace {

constexpr Duration kTimeToTrustTheWallClock = std::chrono::minutes(10);
constexpr Duration kSmallestStep = std::chrono::seconds(1);

}  // namespace

RetentionClock::RetentionClock(const Clock& clock, const std::optional<std::string>& saved)
    : clock_(clock), boot_id_(clock.boot_id()), started_(clock.uptime()), at_boot_(clock.now() - started_) {
  if (!saved) return;
  ByteReader in(*saved);
  const Instant time = in.clock_reading();
  const Duration uptime = in.clock_reading().time_since_epoch();
  wall_ahead_ = in.clock_reading() - time;
  const bool has_rebooted = in.text() != boot_id_ || boot_id_.empty() || started_ < uptime;
  has_uncounted_downtime_ = in.varint() != 0 || has_rebooted;
  at_boot_ = time - (has_rebooted ? started_ : uptime);
}

bool RetentionClock::update() {
  const Duration step = clock_.now() - now() - wall_ahead_;
  if (has_uncounted_downtime_) {
    if (clock_.uptime() - started_ < kTimeToTrustTheWallClock) return false;
    at_boot_ = at_boot_.load() + std::max(step, Duration::zero());
  } else if (std::chrono::abs(step) < kSmallestStep) {
    return false;
  }
  has_uncounted_downtime_ = false;
  wall_ahead_ = clock_.now() - now();
  return true;
}

std::string RetentionClock::encode() const {
  const Duration uptime = clock_.uptime();
  const Instant time = at_boot_.load() + uptime;
  ByteWriter out;
  out.signed_varint(epoch_nanos(time));
  out.signed_varint(uptime.count());
  out.signed_varint(epoch_nanos(std::clamp(time + wall_ahead_, Instant(), kLatestClockReading)));
  out.text(boot_id_);
  out.varint(has_uncounted_downtime_ ? 1 : 0);
  return out.str();
}

}  // namespace lagline
