#pragma once

// In the journal:
//
//   restarts   for each, when the daemon was last known to run and when it started again (zigzag varints, ns)

#include "pipeline/storage/store.h"

namespace lagline {

/// The latest restarts and reloads, which a history shows beside its windows.
class RestartLog {
 public:
  static constexpr size_t kMaxRestarts = 100;

  struct Restart {
    Instant stopped;
    Instant started;
  };

  /// Before any task starts. The result does not change afterwards, so any thread may read it.
  void open(const Store& store, Restart latest);
  void save(Transaction& transaction);

  /// The oldest first.
  [[nodiscard]] const std::vector<Restart>& restarts() const { return restarts_; }

 private:
  std::vector<Restart> restarts_;
  bool is_saved_ = true;
};

}  // namespace lagline
