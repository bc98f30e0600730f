#pragma once

#include <vector>

#include "pipeline/context/component_registry.h"

namespace lagline {

/// A backlog, and how it stands to the source that it waits for.
struct Wait : Backlog {
  enum class Kind {
    Unread,      // the source has not got to it
    HeldUp,      // the source is waiting for an output or the disk
    OutOfMemory  // the source is waiting for memory that another holds, so the cause lies there
  };

  const TaskStats* stats = nullptr;
  Kind kind = Kind::Unread;
  std::string held_by;  // the output, or the stream, that holds the source up

  [[nodiscard]] Duration age(Instant now) const { return std::max(now - since, Duration::zero()); }
  /// For messages: "1200 records in buffer of forward have waited 32.0 s".
  [[nodiscard]] std::string describe(Instant now) const;
};

/// All that is waiting anywhere in the daemon, oldest first. Any thread may call it, whatever is blocked.
std::vector<Wait> find_waits(const ComponentRegistry& components, Instant now);

}  // namespace lagline
