#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/bytes.h"
#include "formats/value.h"
#include "pipeline/flow/status.h"

namespace lagline {

/// What one subject showed in one window. Its owner says which statistic the delays are.
struct HistoryPoint {
  using Millis = std::optional<int64_t>;

  /// Adds up the counts, and keeps the worse status and the longer of each delay.
  void merge(const HistoryPoint& other);
  /// An object with each hop's delay under its name, or null where it has none.
  [[nodiscard]] Value hops_by(std::span<const std::string> names, Arena& arena) const;
  void write(ByteWriter& out) const;
  /// Throws Error.
  static HistoryPoint read(ByteReader& in);

  uint64_t count = 0;
  Status status = Status::Idle;
  std::string blame;
  Millis total_ms;
  std::vector<Millis> hops_ms;
  Millis waiting_ms;  // the age of the oldest record that was waiting at the end
  std::string group;  // whose total it is, in a point that stands for several
};

struct HistoryWindow {
  /// A second point of one name is merged with the first.
  void add(const std::string& name, const HistoryPoint& point);

  int64_t start_ms = 0;
  int64_t end_ms = 0;
  std::map<std::string, HistoryPoint> points;  // by the subject's name; one that was idle may have none
  bool is_cut = false;                         // there was no room for some points
};

}  // namespace lagline
