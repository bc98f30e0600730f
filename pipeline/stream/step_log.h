#pragma once

#include "pipeline/storage/store.h"

namespace lagline {

/// What a query has done since its state was last saved whole: how many records it read at which times. A query is
/// deterministic, so taking the same steps over the same stream rebuilds its state.
class StepLog {
 public:
  struct Step {
    Instant time;
    uint64_t records = 0;
    std::string position;  // the reader's, afterwards
  };

  /// Returns the steps that an earlier run saved under keys that start with `prefix`.
  std::vector<Step> open(const Store& store, std::string prefix);

  /// `bytes` is the size of the records that the step read.
  void add(const Step& step, size_t bytes);
  /// Saves the steps added since the last call.
  void save(Transaction& transaction);
  /// Forgets every step, for a transaction that holds the whole state.
  void clear(Transaction& transaction);

  /// The bytes that taking all the steps again would read.
  [[nodiscard]] size_t replay_size() const { return replay_size_; }

 private:
  std::string prefix_;
  std::vector<std::string> keys_;
  ByteWriter unsaved_;
  size_t replay_size_ = 0;
};

}  // namespace lagline
