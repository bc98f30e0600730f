#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "formats/instant.h"

namespace lagline {

/// How the daemon judges its routes; from <system> and the latency sources.
struct PathSettings {
  /// From a line's time to its write, and from a source's read to its emit.
  static constexpr Duration kReadMargin = std::chrono::milliseconds(100);

  std::string node_name;
  Duration late_after = std::chrono::seconds(30);
  Duration forget_after = std::chrono::hours(24);
  bool without_source = false;               // then what is stored about sources and senders is left as it is
  std::set<std::string> meant_to_be_behind;  // plugin ids
  std::set<std::string> reported_streams;    // whose records a latency source judges from their event on

  /// How often it looks at what is waiting.
  [[nodiscard]] Duration check_interval() const {
    return std::clamp<Duration>(late_after / 8, std::chrono::milliseconds(100), std::chrono::seconds(1));
  }
  /// How long it collects records before it judges their delays and their drops.
  [[nodiscard]] Duration window() const {
    return std::clamp<Duration>(late_after / 3, std::chrono::milliseconds(500), std::chrono::seconds(10));
  }
};

}  // namespace lagline
