#pragma once

#include "formats/time/clock.h"

namespace lagline {

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return std::chrono::system_clock::now(); }
  [[nodiscard]] Duration uptime() const override;
  /// Empty if the system does not say.
  [[nodiscard]] std::string boot_id() const override;
};

}  // namespace lagline
