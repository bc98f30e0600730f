#pragma once

#include "pipeline/storage/store.h"

namespace lagline {

/// A log of what a query did since its last full snapshot: how many records it read at which times. A query is
/// deterministic, so replaying the same steps over the same stream rebuilds its state.
class StepLog {
 public:
  struct Step {
    Instant time;
    uint64_t records = 0;
    std::string position;  // the reader's position after the step
  };

  struct Saved {
    std::vector<Step> steps;
    std::vector<std::string> progress;  // as given to each save()
  };

  /// Returns what an earlier run saved under keys that start with `prefix`.
  Saved open(const Store& store, std::string prefix);

  /// `bytes` is the size of the records that the step read.
  void add(const Step& step, size_t bytes);
  /// Saves the steps added since the last call, and the progress after them.
  void save(Transaction& transaction, std::string progress);
  /// Deletes every step. Use it in a transaction that saves a full snapshot.
  void clear(Transaction& transaction);

  /// How many bytes a replay of all the steps would read.
  [[nodiscard]] size_t replay_size() const { return replay_size_; }

 private:
  std::string prefix_;
  std::vector<std::string> keys_;
  ByteWriter unsaved_;
  size_t replay_size_ = 0;
};

}  // namespace lagline
