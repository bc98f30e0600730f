#pragma once

#include <vector>

#include "pipeline/plugin/roster.h"

namespace lagline {

/// A backlog, and how it stands to the source that it waits for.
struct Wait : Backlog {
  enum class Kind {
    Unread,      // the source has not got to it
    HeldUp,      // the source is waiting for an output or the disk
    OutOfMemory  // the source is waiting for memory that another holds, so the cause lies there
  };

  const Station* station = nullptr;
  Kind kind = Kind::Unread;

  [[nodiscard]] Duration age(Instant now) const { return std::max(now - since, Duration::zero()); }
  /// For people: "1200 records in buffer of forward have waited 32.0 s".
  [[nodiscard]] std::string describe(Instant now) const;
};

/// All that is waiting anywhere in the daemon, oldest first. Any thread may call it, whatever is blocked.
std::vector<Wait> find_waits(const Roster& roster, Instant now);

/// For people: "output stdout", or the memory limit if `output` is empty.
std::string describe_holder(std::string_view output);

}  // namespace lagline
