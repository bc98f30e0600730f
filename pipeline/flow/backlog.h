#pragma once

#include <cstdint>
#include <string>

#include "formats/instant.h"

namespace lagline {

/// Records that wait in one place. A stuck hop sends no samples, so this is all that there is to measure of it.
struct Backlog {
  std::string place;     // for people: "file /var/log/app.log", "buffer of forward#2"
  uint64_t records = 0;  // either of these is 0 where it is not known
  uint64_t bytes = 0;
  Instant since;         // the oldest has waited at least since then
  Instant last_left;     // when a record last left the place
  std::string why;       // if known, a clause that can follow "because"
  bool failing = false;  // `why` is a fault, and not a setting such as flush_interval
};

}  // namespace lagline
