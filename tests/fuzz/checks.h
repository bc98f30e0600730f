#pragma once

// What the fuzz targets share.

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "formats/error.h"
#include "formats/text.h"
#include "formats/time/clock.h"

namespace lagline::fuzz {

constexpr Instant kNow = instant_from_millis(1'609'459'200'000);

struct StoppedClock final : Clock {
  [[nodiscard]] Instant now() const override { return kNow; }
  [[nodiscard]] Duration uptime() const override { return {}; }
};

inline std::string_view text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Takes what comes before the first `separator` off `text`, and the separator too.
inline std::string_view take_part(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

inline void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "it is not true that {}\n", promise);
  std::abort();
}

inline void require_same(std::string_view a, std::string_view b, std::string_view promise) {
  if (a != b) require(false, fmt::format("{}:\n{}\n{}", promise, printable(a, 2000), printable(b, 2000)));
}

/// Runs `action`, and returns whether it came through. It may refuse, but only with an Error that says why.
template <class Action>
bool attempt(Action action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    require(!error.cause().empty(), "an error has a cause");
    return false;
  }
}

}  // namespace lagline::fuzz
