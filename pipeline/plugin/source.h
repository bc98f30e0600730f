#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/batch.h"
#include "pipeline/plugin/task.h"
#include "pipeline/schema/schema.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

class MemoryBudget;

/// A source's way into the pipeline. Only the source's own thread may use it.
///
/// Batches are filtered on several threads at once, but take effect in the order in which they were emitted, each
/// together with its `progress`.
class Emitter : public TaskContext {
 public:
  /// Turns the raw bytes in a batch's arena into records, on a worker thread. It adds what it cannot read to
  /// `rejected`, which goes to the @ERROR label, after counting it with the plugin's Reporter.
  using Decoder = std::function<void(Batch& batch, Batch& rejected)>;

  /// `progress` says how far the source has read once this batch is delivered. Blocks while the memory limit is
  /// reached or an output is slow.
  virtual void emit(Batch batch, Transaction progress = {}, Decoder decode = {}) = 0;
  /// Like emit(), but it does not wait for the memory limit. For a source that bounds what it has uncommitted itself.
  virtual void emit_at_once(Batch batch, Transaction progress = {}) = 0;
  /// Whether about `bytes` more of this tag would fit into the buffers that it goes to. A source that can leave its
  /// data where it is asks before each batch, and if the answer is no, turns to other tags and asks again soon. In
  /// return, a full buffer does not block its emit().
  virtual bool has_room_for(const std::string& tag, uint64_t bytes) = 0;
  /// Records progress that comes with no records. It does not wait for the memory limit.
  virtual void save(Transaction progress) = 0;
  /// Waits until everything emitted so far has reached its output. The engine does this whenever a source goes to
  /// sleep.
  virtual void flush() = 0;
  /// Like sync(), but false at once if the disk fails. A start must not wait for the disk that only running can empty.
  virtual bool try_sync() = 0;
  /// For a source that may be too busy ever to sleep: it has read all that was waiting at the last such call. That
  /// bounds how much of a record's delay a slow output can be blamed for.
  virtual void complete_round() = 0;

  /// For counting the memory that it holds before it emits.
  [[nodiscard]] virtual MemoryBudget& memory() const = 0;
};

/// An input plugin. Its poll() must not wait for input.
class Source : public Plugin, public Task {
 public:
  static constexpr PluginKind kKind = PluginKind::Input;

  /// Opens what it reads and restores its progress. `emitter` stays valid until after stop().
  virtual void start(Emitter& emitter) = 0;

  /// True if what it emits are not the records that it read, so that it counts those itself.
  [[nodiscard]] virtual bool emits_results() const { return false; }

  /// True if it knows of unread lines in this Batch::file, so that a group of its records must not time out yet.
  [[nodiscard]] virtual bool has_more_in(std::string_view /*file*/) { return false; }

  /// The tags that it emits, which tell what rules it reaches before any record has. A * stands for any.
  [[nodiscard]] virtual std::vector<std::string> tags() const { return {"*"}; }
};

}  // namespace lagline
