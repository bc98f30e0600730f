#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace lagline {

/// A line on standard error that shows how far a long run has come. It appears only on a terminal, and only after
/// half a second; it is gone afterwards.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  ~Progress() { erase(); }

  /// Counts a record. Now and then it asks `share_done()` for a number from 0 to 1, or nothing if that is not known.
  template <class ShareDone>
  void count(ShareDone share_done) {
    if (++records_ % kRecordsPerLook == 0 && is_due()) show(share_done());
  }

  /// Makes room for other output. The line comes back by itself.
  void erase();

 private:
  static constexpr uint64_t kRecordsPerLook = 256;

  [[nodiscard]] bool is_due() const { return on_terminal_ && std::chrono::steady_clock::now() >= due_; }
  void show(std::optional<double> share_done);

  const bool on_terminal_;
  std::chrono::steady_clock::time_point due_;
  uint64_t records_ = 0;
  bool shown_ = false;
};

}  // namespace lagline
