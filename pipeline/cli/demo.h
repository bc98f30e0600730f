#pragma once

#include <optional>

#include "formats/instant.h"

namespace lagline {

/// `lagline demo`: ordinary configs report on a late service, a forwarder that freezes and a destination that slows
/// down. It runs until it is interrupted, or for `time_limit`. Throws Error.
void run_demo(std::optional<Duration> time_limit);

}  // namespace lagline
