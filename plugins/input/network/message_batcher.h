#pragma once

#include <deque>
#include <map>

#include "formats/forward_message.h"
#include "formats/trail.h"
#include "pipeline/plugin/source.h"

namespace lagline::network {

/// Gathers the messages of one round of reading into a batch for each tag, so that they share their filtering and
/// their commit. A tag's records keep their order.
class MessageBatcher {
 public:
  void open(Emitter& emitter, Reporter& reporter) {
    emitter_ = &emitter;
    reporter_ = &reporter;
  }

  /// The batch to add records to. It is valid until the next call of any method, which may emit it, and so may block.
  Batch& batch_for(std::string_view tag) { return pending_for(tag).batch; }
  /// What some entries have in common.
  struct Context {
    std::span<const Field> extra;  // fields to add
    Trail trail;
    bool time_is_estimated = false;
  };
  /// Copies entries as they are, for a worker to decode.
  void add_entries(std::string_view tag, std::span<const forward::Entry> entries, const Context& context);
  /// Sends the @ERROR label a message that does not parse.
  void reject(std::string_view tag, std::string_view message, Instant now);
  /// Runs `action` on the committing thread, once all that has been added so far is durable.
  void after_commit(Transaction::Action action) { actions_.push_back(std::move(action)); }

  void flush();
  [[nodiscard]] bool is_empty() const { return pending_.empty() && actions_.empty(); }

 private:
  struct Encoded {
    forward::Entry entry;
    const Context* context;
  };
  /// What a worker does with a pending batch. All the bytes lie in that batch's arena.
  struct Decoder {
    void operator()(Batch& batch, Batch& rejected) const;

    Reporter* reporter;
    std::vector<Encoded> entries;
    std::vector<std::pair<Instant, std::string_view>> unparsed;
  };
  struct PendingBatch {
    Batch batch;
    Decoder decoder;
    size_t counted_bytes = 0;
  };

  PendingBatch& pending_for(std::string_view tag);

  Emitter* emitter_ = nullptr;
  Reporter* reporter_ = nullptr;
  std::deque<PendingBatch> pending_;
  std::map<std::string_view, PendingBatch*> pending_of_tag_;
  PendingBatch* latest_ = nullptr;
  size_t bytes_ = 0;
  std::vector<Transaction::Action> actions_;
};

/// Why a tag from outside cannot be used, or nothing.
std::optional<std::string_view> fault_in_tag(std::string_view tag);

}  // namespace lagline::network
