#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/batch.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/plugin/schema.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

class MemoryBudget;
class Store;
class Waker;

/// A source's way into the pipeline. Only the source's own thread may use it.
///
/// Batches are filtered on several threads at once, but take effect in the order in which they were emitted, each
/// together with its `progress`.
class Emitter {
 public:
  /// Turns the raw bytes in a batch's arena into records, on a worker thread. It adds what it cannot read to
  /// `rejected`, which goes to the @ERROR label, after counting it with the plugin's Reporter.
  using Decoder = std::function<void(Batch& batch, Batch& rejected)>;

  virtual ~Emitter() = default;

  /// `progress` says how far the source has read once this batch is delivered. Blocks while the memory limit is
  /// reached or an output is slow.
  virtual void emit(Batch batch, Transaction progress = {}, Decoder decode = {}) = 0;
  /// Like emit(), but it does not wait for the memory limit. For a source that bounds what it has uncommitted itself.
  virtual void emit_at_once(Batch batch, Transaction progress = {}) = 0;
  /// Records progress that comes with no records. It does not wait for the memory limit.
  virtual void save(Transaction progress) = 0;
  /// Sees everything emitted so far through to its output. The engine does this whenever a source goes to sleep.
  virtual void flush() = 0;
  /// Returns once everything emitted and saved so far is durable.
  virtual void sync() = 0;
  /// The same, but false at once if the disk fails. A start must not wait for the disk that only running can empty.
  virtual bool try_sync() = 0;
  /// For a source that may be too busy ever to sleep: it has read all that was waiting at the last such call. That
  /// bounds how much of a record's delay a slow output can be blamed for.
  virtual void complete_round() = 0;

  /// For reading what was saved in earlier runs, and for opening logs.
  [[nodiscard]] virtual Store& store() const = 0;
  /// For counting the memory that it holds before it emits.
  [[nodiscard]] virtual MemoryBudget& memory() const = 0;
  /// Ends the source's sleep between polls. Any thread may use it.
  [[nodiscard]] virtual const Waker& waker() const = 0;
  /// True once the daemon has been told to stop. Long loops should watch it.
  [[nodiscard]] virtual bool stopping() const = 0;
};

/// An input plugin, or the sender of an output's buffer. The engine gives each a thread, and calls it from one thread
/// at a time. An Error that escapes stops the daemon.
class Source : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Input;
  static constexpr Duration kPollAgain{0};
  static constexpr Duration kSleepUntilWoken = std::chrono::hours(1);

  /// Opens what it reads and restores its progress. `emitter` stays valid until after stop().
  virtual void start(Emitter& emitter) = 0;
  /// Does a short piece of work without waiting, and returns how long it may sleep before the next.
  virtual Duration poll() = 0;
  /// A descriptor that ends the sleep when it is readable, or -1.
  [[nodiscard]] virtual int wake_descriptor() const { return -1; }
  /// For --once: emits all that the input holds now, and whatever it is holding back.
  virtual void drain() {}
  /// Saves its progress and closes. It may still emit.
  virtual void stop() {}

  /// On USR1, from any thread: it should send what it holds back at its next poll, which follows at once.
  virtual void hurry() {}

  /// The oldest of the records that wait for it, if any do. Any thread may call it once start() has returned, also
  /// while the source is blocked.
  [[nodiscard]] virtual std::optional<Backlog> backlog(Instant /*now*/) const { return std::nullopt; }

  /// True if what it emits are not the records that it read, so that it counts those itself.
  [[nodiscard]] virtual bool emits_results() const { return false; }

  /// The tags that it is known to emit, which tell what streams it feeds before any record has.
  [[nodiscard]] virtual std::vector<std::string> tags() const { return {}; }
};

}  // namespace lagline
