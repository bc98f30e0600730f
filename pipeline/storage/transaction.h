#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/storage/frame.h"

namespace lagline {

class SegmentedLog;

/// Changes that become durable together or not at all: frames for logs, and the cursors that say how far their
/// writer had read. That is what makes delivery exactly once.
class Transaction {
 public:
  using Action = std::function<void()>;
  using TurnAction = std::function<void(uint64_t next_index, Transaction& own)>;
  struct Effect {
    Action run;
    std::string_view output;  // whose it is
  };

  /// `frame` must be sealed.
  void append(SegmentedLog& log, Frame frame) {
    bytes_ += frame.size();
    appends_.push_back({&log, std::move(frame)});
  }
  /// For changes that depend on all that comes before them. `action` runs on the committing thread, in the order of
  /// submission, with the index that the log's next record will get. It may add frames, entries and after_commit()
  /// actions, and must not throw. It holds `bytes` until then.
  void at_its_turn(SegmentedLog& log, TurnAction action, size_t bytes) {
    bytes_ += bytes;
    turns_.push_back({&log, std::move(action)});
  }
  void put(std::string key, std::string value) {
    bytes_ += key.size() + value.size();
    changes_.push_back({std::move(key), std::move(value)});
  }
  void erase(std::string key) { changes_.push_back({std::move(key), std::nullopt}); }

  /// An effect outside the store, such as printing. It runs on the source's thread, in the source's order, and may
  /// block; if it throws, nothing is committed. After a crash it may happen again. It holds `bytes` until then.
  void before_commit(Action effect, size_t bytes) {
    bytes_ += bytes;
    effects_.push_back({std::move(effect)});
  }
  /// Runs on the committing thread once the changes are durable. It must be quick, and must not throw.
  void after_commit(Action action) { after_commit_.push_back(std::move(action)); }

  /// Says that the effects which have no owner yet are this output's, so that a wait in one can be blamed on it.
  void sign_effects(std::string_view output) {
    for (Effect& effect : effects_) effect.output = effect.output.empty() ? output : effect.output;
  }
  /// Says that its records go to this stream, now or by way of a buffer, which puts their source on that stream's path.
  void note_stream(std::string_view name) { streams_.push_back(name); }

  [[nodiscard]] size_t bytes() const { return bytes_; }
  /// False if all that it does is done by its effects.
  [[nodiscard]] bool stores_anything() const { return !appends_.empty() || !turns_.empty() || !changes_.empty(); }
  [[nodiscard]] const std::vector<std::string_view>& streams() const { return streams_; }
  /// For whoever submits it and wants to run them itself.
  std::vector<Effect> take_effects() { return std::exchange(effects_, {}); }

 private:
  friend class Store;

  struct Append {
    SegmentedLog* log;
    Frame frame;
  };
  struct Turn {
    SegmentedLog* log;
    TurnAction action;
  };
  struct Change {
    std::string key;
    std::optional<std::string> value;
  };

  std::vector<Append> appends_;
  std::vector<Turn> turns_;
  std::vector<Change> changes_;
  std::vector<Effect> effects_;
  std::vector<Action> after_commit_;
  std::vector<std::string_view> streams_;
  size_t bytes_ = 0;
};

}  // namespace lagline
