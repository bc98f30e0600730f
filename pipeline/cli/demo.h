#pragma once

#include <optional>

#include "formats/instant.h"

namespace lagline {

/// `lagline demo`: two pretend services write log files, and an ordinary config reports on them. It runs until it is
/// interrupted, or for `time_limit`. Throws Error.
void run_demo(std::optional<Duration> time_limit);

}  // namespace lagline
