#pragma once

// OTLP's times are unsigned nanoseconds since 1970, so they reach further than an Instant. 0 means unknown.

#include <optional>

#include "formats/instant.h"

namespace lagline::otlp {

inline Moment moment_of(uint64_t nanos) {
  return {static_cast<int64_t>(nanos / kNanosPerSecond), static_cast<int32_t>(nanos % kNanosPerSecond)};
}

inline std::optional<Instant> instant_of(uint64_t nanos) {
  const Result<Instant> instant = moment_of(nanos).instant();
  return nanos != 0 && instant ? std::optional(*instant) : std::nullopt;
}

}  // namespace lagline::otlp
