#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/flow/tag_set.h"
#include "pipeline/storage/frame.h"

namespace lagline {

class BoundedQueue;
class OrderedStage;
class SegmentedLog;

/// Changes that become durable together or not at all: frames for logs, and the cursors that say how far their
/// writer had read. That is what makes delivery exactly once.
class Transaction {
 public:
  using Action = std::function<void()>;
  using OrderedAction = std::function<void(uint64_t next_index, Transaction& own)>;
  struct Effect {
    Action run;
    std::string_view output;  // the output that it belongs to
  };

  struct SpaceRequest {
    BoundedQueue* queue;
    uint64_t bytes;
  };

  struct StreamWrite {
    std::string_view stream;
    size_t tag_hash;
  };

  /// `frame` must be sealed.
  void append(SegmentedLog& log, Frame frame) {
    bytes_ += frame.size();
    appends_.push_back({&log, std::move(frame)});
  }
  /// For changes that depend on all earlier transactions. `action` runs on the committing thread, in submission order,
  /// and gets the index of the log's next record. It may add frames, entries and after_commit() actions, and must not
  /// throw. `bytes` is the memory that it holds until then.
  void run_in_commit_order(SegmentedLog& log, OrderedAction action, size_t bytes) {
    bytes_ += bytes;
    ordered_steps_.push_back({&log, std::move(action), bytes});
  }
  void put(std::string key, std::string value) {
    bytes_ += key.size() + value.size();
    changes_.push_back({std::move(key), std::move(value)});
  }
  void erase(std::string key) { changes_.push_back({std::move(key), std::nullopt}); }

  /// An effect outside the store, such as printing. It runs on the source's thread, in the source's order, and may
  /// block; if it throws, nothing is committed. After a crash it may happen again. `bytes` is the memory that it holds
  /// until it runs.
  void before_commit(Action effect, size_t bytes) {
    bytes_ += bytes;
    effects_.push_back({std::move(effect)});
  }
  /// Runs on the committing thread once the changes are durable. It must be quick, and must not throw.
  void after_commit(Action action) { after_commit_.push_back(std::move(action)); }

  /// Declares that it adds `bytes` to `queue`. The submitter must first wait until they fit.
  void need_room(BoundedQueue& queue, uint64_t bytes) {
    const auto known = std::ranges::find(space_requests_, &queue, &SpaceRequest::queue);
    (known != space_requests_.end() ? *known : space_requests_.emplace_back(SpaceRequest{&queue, 0})).bytes += bytes;
  }
  /// Counts other memory that it keeps alive until its commit.
  void hold_memory(size_t bytes) { bytes_ += bytes; }

  /// Assigns the effects that have no output yet to `output`, so that time blocked in them is reported for that output.
  void set_effects_output(std::string_view output) {
    for (Effect& effect : effects_) effect.output = effect.output.empty() ? output : effect.output;
  }
  /// Notes that its records go to this stream, directly or through a buffer. This puts their source on
  /// the stream's path.
  void note_stream(std::string_view name, std::string_view tag) { streams_.push_back({name, TagSet::hash_of(tag)}); }

  [[nodiscard]] size_t bytes() const { return bytes_; }
  /// False if it has only outside effects.
  [[nodiscard]] bool stores_anything() const {
    return !appends_.empty() || !ordered_steps_.empty() || !changes_.empty();
  }
  [[nodiscard]] const std::vector<StreamWrite>& streams() const { return streams_; }
  [[nodiscard]] const std::vector<SpaceRequest>& space_requests() const { return space_requests_; }
  /// For a submitter that runs the effects itself.
  std::vector<Effect> take_effects() { return std::exchange(effects_, {}); }

  /// Set while it is being filled in source order, which filters that hold records need.
  OrderedStage* ordered_stage = nullptr;

 private:
  friend class Store;

  struct Append {
    SegmentedLog* log;
    Frame frame;
  };
  struct OrderedStep {
    SegmentedLog* log;
    OrderedAction action;
    size_t bytes;
  };
  struct Change {
    std::string key;
    std::optional<std::string> value;
  };

  std::vector<Append> appends_;
  std::vector<OrderedStep> ordered_steps_;
  std::vector<Change> changes_;
  std::vector<SpaceRequest> space_requests_;
  std::vector<Effect> effects_;
  std::vector<Action> after_commit_;
  std::vector<StreamWrite> streams_;
  size_t bytes_ = 0;
};

}  // namespace lagline
