#pragma once

#include <atomic>
#include <thread>

#include "pipeline/context/reporter.h"
#include "pipeline/flow/disk_watch.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// Keeps a store committed. Each commit starts as soon as the last is done, so an idle pipeline waits for one sync
/// and a busy one shares it. While the disk fails, commits are tried again and intake pauses at the memory limit.
class Committer {
 public:
  Committer(Store& store, DiskWatch& watch, const Clock& clock, const std::atomic<bool>& stopping)
      : store_(store),
        watch_(watch),
        clock_(clock),
        stopping_(stopping),
        reporter_("store", "system", "store", clock) {}
  ~Committer();

  /// From now on, commits and applies retention on a thread of its own.
  void start();

  /// Returns once all that was submitted is durable. Throws Error only if the disk fails while the daemon is stopping.
  void sync();

  /// Tries one commit, and reports a failure without trying again.
  bool try_commit();

  /// Applies retention, likewise.
  void expire();

  [[nodiscard]] Store& store() const { return store_; }
  [[nodiscard]] const Reporter& reporter() const { return reporter_; }

 private:
  void run();
  void report(const Error& error);

  Store& store_;
  DiskWatch& watch_;
  const Clock& clock_;
  const std::atomic<bool>& stopping_;
  Reporter reporter_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace lagline
