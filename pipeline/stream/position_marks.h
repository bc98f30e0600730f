#pragma once

#include <deque>
#include <optional>
#include <string>

#include "formats/bytes.h"
#include "formats/time/clock.h"

namespace lagline {

/// Where a query's reader stood at earlier times, back to the oldest open window, so that it can be read again.
class PositionMarks {
 public:
  /// `position` is where the reader stood before it read the records of `time`.
  void add(Instant time, std::string position);
  /// Keeps what a window that is open since `oldest_open` needs; nothing if none is open.
  void forget_before(std::optional<Instant> oldest_open);
  /// No open window holds a record from before this position.
  [[nodiscard]] std::optional<std::string> oldest() const;

  void save(ByteWriter& out) const;
  void restore(ByteReader& in);

 private:
  struct Mark {
    Instant time;
    std::string position;
  };

  std::deque<Mark> marks_;
};

}  // namespace lagline
