#pragma once

#include "pipeline/flow/subject.h"
#include "pipeline/history/restart_log.h"
#include "pipeline/history/window_history.h"

namespace lagline {

/// The past windows of the sources, senders and outputs, and the daemon's restarts. A point's delays are the longest
/// that any one record took, so that a few late records do not vanish among many others.
class PathHistory {
 public:
  /// For a source, a sender or an output. Any thread may use the result.
  [[nodiscard]] const WindowHistory& of(Subject::Kind kind) const { return histories_.at(static_cast<size_t>(kind)); }
  /// The names of such a point's hops.
  static std::vector<std::string> hops_of(Subject::Kind kind);

  /// It leaves out the subjects that had neither records nor trouble, so that an idle daemon writes nothing.
  void add(Subject::Kind kind, HistoryWindow window);

  [[nodiscard]] std::span<WindowHistory> histories() { return histories_; }

  RestartLog restarts;

 private:
  std::array<WindowHistory, 3> histories_{WindowHistory("sources"), WindowHistory("senders"), WindowHistory("outputs")};
};

}  // namespace lagline
