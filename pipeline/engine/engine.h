#pragma once

#include <deque>
#include <exception>

#include "pipeline/engine/source_runner.h"
#include "pipeline/stream/catalog.h"

namespace lagline {

/// Runs a topology: opens its store and streams, starts its services and sources, and moves their batches.
class Engine {
 public:
  /// Throws Error if root_dir cannot be used or a source cannot start.
  explicit Engine(Topology& topology);
  ~Engine();

  /// Runs until request_stop(), then saves every source's progress. Open windows stay open. Throws the first Error
  /// that a task met. `before_stop` is the time to end whatever else adds to the buffers.
  void run(const std::function<void()>& before_stop = {});
  /// Reads what the inputs hold now, drains every stream, closes the open windows, and stops.
  void run_once();
  /// Any thread may call it.
  void request_stop();
  /// Has every buffer sent at once. Any thread may call it.
  void request_flush();

  /// In place of run(), for tests: on the calling thread, polls every task until none has anything more to do.
  /// An output may call it while it blocks a source, to let the others run meanwhile.
  void settle();
  /// Ends a run of settle() calls as a signal would.
  void stop();
  /// While no batch is on its way: a line for each plugin whose counters disagree with the records that it holds.
  [[nodiscard]] std::vector<std::string> counter_errors() const;
  [[nodiscard]] bool is_disk_failing() const { return store_.is_failing(); }

 private:
  using Runners = std::vector<Runner*>;

  void restore_held_groups();
  void start_tasks();
  void stop_task(Runner& runner);
  bool poll_until_idle(Runner& runner);
  void while_polling(const Runners& runners, const std::function<void()>& action);
  void poll_until(Runner& runner, const std::atomic<bool>& done);
  void print_saved_output();
  void catch_up(std::span<Runner* const> consumers);
  void drain(Runner& runner);
  void drain_services();
  [[nodiscard]] Runners runners_where(const std::function<bool(const Runner&)>& is_wanted) const;
  [[nodiscard]] Runners runners_in(Role role) const;
  template <class Action>
  void guarded(Runner& runner, Action action);
  void note_failure(const Runner* runner);

  Topology& topology_;
  std::atomic<bool> stopping_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<const Runner*> failed_;
  std::set<const Runner*> settling_;

  Store store_;
  std::optional<Catalog> catalog_;
  MemoryBudget budget_;
  Reporter path_reporter_;
  TaskStats path_stats_;
  std::deque<SourceRunner> sources_;
  std::deque<ServiceRunner> services_;
  Runners runners_;  // the sources, then the services
  WorkerPool workers_;
  Committer committer_;
};

}  // namespace lagline
