#pragma once

#include <string>

#include "pipeline/flow/tap_point.h"

namespace lagline {

/// The lines that wait for one tap's reader. While it is full, records are only counted, so a slow reader costs the
/// pipeline next to nothing. Any thread may use it.
class TapQueue final : public TapPoint::Listener {
 public:
  /// Starts a line with the number of records that are missing at that place.
  static constexpr std::string_view kSkipped = "skipped ";

  void take(const Batch& batch) override;

  /// Hands over the lines so far. They take up room until release().
  std::vector<std::string> take_lines();
  void release(const std::vector<std::string>& sent);

 private:
  size_t room_or_skip(size_t records);
  void note_skipped();

  std::mutex mutex_;
  std::vector<std::string> lines_;  // several in each
  size_t bytes_ = 0;
  uint64_t skipped_ = 0;  // since the last of the lines
};

}  // namespace lagline
