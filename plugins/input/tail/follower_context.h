#pragma once

#include "pipeline/context/reporter.h"
#include "plugins/input/tail/options.h"
#include "plugins/input/tail/outbox.h"
#include "plugins/input/tail/unread_gauge.h"

namespace lagline::tail {

/// The objects shared by the parts of a running tail source.
struct FollowerContext {
  const Options& options;
  Outbox& outbox;
  CheckpointStore& checkpoint_store;
  UnreadGauge& gauge;
  Reporter& reporter;
  const Clock& clock;
};

/// The time for tail's timers. Unlike the wall clock, it never jumps.
inline Instant monotonic_now(const Clock& clock) { return Instant(clock.uptime()); }

}  // namespace lagline::tail
