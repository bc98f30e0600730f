#pragma once

#include <optional>

#include "pipeline/flow/backlog.h"

namespace lagline {

class Store;
class Waker;

/// What the engine offers every Task.
class TaskContext {
 public:
  virtual ~TaskContext() = default;

  /// Returns once everything that the task has submitted so far is durable.
  virtual void sync() = 0;
  /// For reading what was saved in earlier runs, and for opening logs.
  [[nodiscard]] virtual Store& store() const = 0;
  /// Ends the task's sleep between polls. Any thread may use it.
  [[nodiscard]] virtual const Waker& waker() const = 0;
  /// True once the daemon has been told to stop. Long loops should check it.
  [[nodiscard]] virtual bool stopping() const = 0;
};

/// What the engine gives a thread to: a Source or a Service. It is called from one thread at a time. An Error that
/// escapes stops the daemon.
class Task {
 public:
  static constexpr Duration kPollAgain{0};
  static constexpr Duration kSleepUntilWoken = std::chrono::hours(1);

  virtual ~Task() = default;

  /// Does a short piece of work, and returns how long it may sleep before the next.
  virtual Duration poll() = 0;
  /// A descriptor that ends the sleep when it is readable, or -1.
  [[nodiscard]] virtual int wake_descriptor() const { return -1; }
  /// For --once: passes on all that is there now, including what it would otherwise hold back.
  virtual void drain() {}
  /// Saves its progress and closes. A source may still emit.
  virtual void stop() {}

  /// On USR1, from any thread: it should send what it holds back at its next poll, which follows at once.
  virtual void force_flush() {}

  /// The oldest of the records that wait for it, if any do. Any thread may call it once the task has started, also
  /// while the task is blocked.
  [[nodiscard]] virtual std::optional<Backlog> backlog(Instant /*now*/) const { return std::nullopt; }
};

/// A task that emits nothing, such as a buffer's flusher. Services start before the sources and stop after them.
class Service : public Task {
 public:
  /// `context` stays valid until after stop().
  virtual void start(TaskContext& context) = 0;
  /// Comes once every task has started, for changes that could not be undone if the config failed to start.
  virtual void complete_start() {}
  /// Comes just before stop(), for last work that waits for a peer. All services do theirs at the same time.
  virtual void prepare_to_stop() {}
};

}  // namespace lagline
