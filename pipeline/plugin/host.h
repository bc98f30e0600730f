#pragma once

#include <functional>
#include <string_view>

#include "formats/time/clock.h"
#include "pipeline/storage/disk.h"

namespace lagline {

class Handover;

/// What outlives a config: the parts of the outside world that tests replace, and what a reload carries over.
struct Host {
  const Clock& clock;
  Disk& disk;
  /// Writes to standard output, whole and from any thread. Throws Error.
  std::function<void(std::string_view)> print;
  Handover& handover;

  static Host system();
};

}  // namespace lagline
