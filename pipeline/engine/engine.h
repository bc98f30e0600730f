#pragma once

#include <deque>
#include <exception>

#include "pipeline/engine/lane.h"

namespace lagline {

/// Runs a topology: opens its store and streams, starts its sources, and moves their batches.
class Engine {
 public:
  /// Throws Error if root_dir cannot be used or a source cannot start.
  explicit Engine(Topology& topology);
  ~Engine();

  /// Runs until request_stop(), then saves every source's progress. Open windows stay open. Throws the first Error
  /// that a source met.
  void run();
  /// Reads what the inputs hold now, drains every stream, closes the open windows, and stops.
  void run_once();
  /// Any thread may call it.
  void request_stop();
  /// Has every buffer sent at once. Any thread may call it.
  void request_flush();

  /// In place of run(), for tests: on the calling thread, polls every source until none has anything more to do.
  /// An output may call it while it blocks a source, to let the others run meanwhile.
  void settle();
  /// Ends a run of settle() calls as a signal would.
  void stop();
  /// While no batch is on its way: a line for each plugin whose counters leave other records waiting than it holds.
  [[nodiscard]] std::vector<std::string> errors_in_the_books() const;
  [[nodiscard]] bool is_disk_failing() const { return store_.is_failing(); }

 private:
  enum class Until { Stopped, InputsDrained };

  void start_sources();
  void stop_source(Lane& lane);
  void send_last();
  void run_lanes(Until until);
  void catch_up(size_t first);
  void drain(Lane& lane);
  void drain_senders();
  void poll_until(Lane& lane, const std::atomic<bool>& done);
  template <class Action>
  void guarded(Lane& lane, Action action);

  Topology& topology_;
  std::atomic<bool> stopping_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<const Lane*> failed_;
  std::set<const Lane*> settling_;

  Store store_;
  MemoryBudget budget_;
  std::deque<Lane> lanes_;
  WorkerPool workers_;
  Committer committer_;
};

}  // namespace lagline
