#pragma once

#include "pipeline/engine/committer.h"
#include "pipeline/flow/task_stats.h"
#include "pipeline/os/waker.h"
#include "pipeline/plugin/task.h"

namespace lagline {

/// The engine's side of one Task. One thread at a time uses it, except for wake().
class Runner {
 public:
  Runner(Task& its_task, TaskStats& its_stats) : task(its_task), stats(its_stats) {}
  virtual ~Runner() = default;

  virtual void start() = 0;
  /// Polls the task, and returns how long it may sleep.
  virtual Duration poll() { return task.poll(); }
  /// The task has nothing more to do for now.
  virtual void rest() { stats.rest(); }
  virtual void sleep(Duration time) { waker_.wait(time, task.wake_descriptor()); }
  void wake() const { waker_.wake(); }
  virtual void drain() { task.drain(); }

  /// Submits all that the task has emitted.
  virtual void flush() {}
  /// Likewise, and returns once it is durable.
  virtual void sync() = 0;
  /// Gives up what has not been submitted. After a failure, nothing later may be committed.
  virtual void abandon() {}
  /// How many transactions it has submitted.
  [[nodiscard]] virtual uint64_t submitted() const { return 0; }

  Task& task;
  TaskStats& stats;

 protected:
  Waker waker_;
};

class ServiceRunner final : public Runner, public TaskContext {
 public:
  ServiceRunner(Service& its_service, TaskStats& its_stats, Committer& committer, const std::atomic<bool>& stopping)
      : Runner(its_service, its_stats), service(its_service), committer_(committer), stopping_(stopping) {}

  void start() override { service.start(*this); }
  void sync() override { committer_.sync(); }
  [[nodiscard]] Store& store() const override { return committer_.store(); }
  [[nodiscard]] const Waker& waker() const override { return waker_; }
  [[nodiscard]] bool stopping() const override { return stopping_; }

  Service& service;

 private:
  Committer& committer_;
  const std::atomic<bool>& stopping_;
};

}  // namespace lagline
