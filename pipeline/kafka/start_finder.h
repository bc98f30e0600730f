#pragma once

#include "pipeline/kafka/offsets.h"

namespace lagline::kafka {

/// Asks the brokers where a member of a group starts in the partitions that it is assigned.
struct StartFinder {
  const Client& client;
  /// A partition that the group has no offset for starts at the first message from this time on.
  Instant start;
  const std::atomic<bool>& is_cancelled;
  std::function<void(std::string_view why)> note_failure;

  /// Returns none if it is cancelled before the group's offsets are known.
  [[nodiscard]] Commits choose_starts(const Offsets& partitions) const;

 private:
  [[nodiscard]] Offsets search(const Offsets& partitions) const;
  template <class Answer>
  std::optional<Answer> ask(int tries, const std::function<Result<Answer>(Duration)>& request) const;
};

}  // namespace lagline::kafka
