#pragma once

#include "formats/instant.h"

namespace lagline {

/// The wall clock, passed in so that tests can set it. Any thread may read it, and it may step either way.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;
};

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return std::chrono::system_clock::now(); }
};

}  // namespace lagline
