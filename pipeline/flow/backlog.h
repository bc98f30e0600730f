#pragma once

#include <cstdint>
#include <string>

#include "formats/instant.h"
#include "pipeline/flow/tag_set.h"

namespace lagline {

class Record;

/// Records that wait in one place. A stuck hop sends no samples, so this is all that there is to measure of it.
struct Backlog {
  std::string place;     // for messages: "file /var/log/app.log", "buffer of forward#2"
  uint64_t records = 0;  // either of these is 0 where it is not known
  uint64_t bytes = 0;
  Instant since;              // the oldest has waited at least since then
  Instant last_left;          // when a record last left the place
  std::string why;            // if known, a clause that can follow "because"
  bool failing = false;       // `why` is a fault, and not a setting such as flush_interval
  bool unfinished = false;    // it waits for its own writer, as half a line does, and so is in no queue
  bool may_be_older = false;  // `since` starts again whenever some of it is read, as with a file
  TagSet tags;                // that its records have when they reach a stream or a buffer
};

/// Sets the fields place, age_ms, records and bytes.
void write_backlog(const Backlog& backlog, Duration age, Record& out);

/// For messages: "output stdout", or the memory limit if `output` is empty.
std::string describe_holder(std::string_view output);

}  // namespace lagline
