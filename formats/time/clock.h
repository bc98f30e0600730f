#pragma once

#include <string>

#include "formats/instant.h"

namespace lagline {

/// The machine's clocks, passed in so that tests can set them. Any thread may read them.
class Clock {
 public:
  virtual ~Clock() = default;

  /// The wall clock. It may jump forward or back, so use it for timestamps and not for timers.
  [[nodiscard]] virtual Instant now() const = 0;
  /// The time that has really passed since the machine booted. It never jumps.
  [[nodiscard]] virtual Duration uptime() const = 0;
  /// Readings of uptime() can be compared only if this is the same.
  [[nodiscard]] virtual std::string boot_id() const { return "the only boot"; }
};

}  // namespace lagline
