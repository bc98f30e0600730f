#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "pipeline/context/host.h"

namespace lagline {

/// A line on standard error that shows how far a long run has come. It appears only on a terminal, and only once the
/// program has run for half a second; it is gone afterwards.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  ~Progress();

  /// The system's host for a command that may show progress. Its output, and from now on the log, make room for
  /// themselves; the log's lines have no time.
  static Host host();

  /// Counts records. Now and then it asks `share_done()` for a number from 0 to 1, or nothing if that is not known.
  template <class ShareDone>
  void count(ShareDone share_done, uint64_t records = 1) {
    records_ += records;
    if (records_ < next_look_) return;
    next_look_ = records_ + kRecordsPerLook;
    if (on_terminal_ && std::chrono::steady_clock::now() >= due_) show(share_done());
  }

 private:
  static constexpr uint64_t kRecordsPerLook = 256;

  void show(std::optional<double> share_done);

  const bool on_terminal_;
  std::chrono::steady_clock::time_point due_;
  uint64_t records_ = 0;
  uint64_t next_look_ = kRecordsPerLook;
};

}  // namespace lagline
