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
  /// Writes to standard output from any thread, as write_lines() does.
  std::function<size_t(std::string_view, const std::function<bool()>& give_up)> write_output;
  Handover& handover;

  /// For commands, which wait for as long as it takes. Throws Error.
  void print(std::string_view text) const {
    write_output(text, [] { return false; });
  }

  static Host system();
};

}  // namespace lagline
