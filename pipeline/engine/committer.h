#pragma once

#include <atomic>
#include <thread>

#include "pipeline/plugin/roster.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// Keeps a store committed. Each commit starts as soon as the last is done, so an idle pipeline waits for one sync
/// and a busy one shares it. While the disk fails, commits are tried again and intake pauses at the memory limit.
class Committer {
 public:
  Committer(Store& store, Roster& roster, const Clock& clock, const std::atomic<bool>& stopping)
      : store_(store), roster_(roster), stopping_(stopping), reporter_("store", "system", "store", clock) {}
  ~Committer();

  /// From now on, commits and applies retention on a thread of its own.
  void start();

  /// Returns once all that was submitted is durable. Throws Error only if the disk fails while the daemon is stopping.
  void sync();

  /// Tries one commit, and reports a failure without trying again.
  bool try_commit() { return attempt(&Store::commit); }

  [[nodiscard]] const Reporter& reporter() const { return reporter_; }

 private:
  void run();
  bool attempt(void (Store::*step)());

  Store& store_;
  Roster& roster_;
  const std::atomic<bool>& stopping_;
  Reporter reporter_;
  std::atomic<bool> failing_ = false;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace lagline
