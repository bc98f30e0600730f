#pragma once

#include "pipeline/engine/topology.h"

namespace lagline {

/// Lets one source's transactions into the queues that they need, and holds the source while those are full. Only that
/// source's thread uses it.
///
/// A stop lets a waiting transaction in, since its records may exist nowhere else. What it overfilled is saved, and the
/// next run holds the source from its start. Otherwise each reload would add to a full buffer.
class Admission {
 public:
  Admission(const Topology::Input& input, const ComponentRegistry& components, Store& store, const Clock& clock,
            const std::atomic<bool>& stopping);

  /// Whether `bytes` of `tag` fit for certain. It has no side effect.
  [[nodiscard]] bool has_ample_room(const std::string& tag, uint64_t bytes) const;
  /// As Emitter::has_room_for(), while none of the source's batches is on its way.
  bool has_room_for(const std::string& tag, uint64_t bytes);
  /// Waits until the transaction's queues take it, and reserves the room. It calls `while_waiting` meanwhile.
  void admit(Transaction& transaction, const std::function<void()>& while_waiting);
  /// Follows admit() and the transaction's effects.
  void note_entered(const std::string& tag, Transaction& transaction);

  /// Whether the source was last told that `tag` has no room.
  [[nodiscard]] bool is_refused(const std::string& tag) const { return refused_.contains(tag); }
  /// True while the source must not be polled, because what it overfilled in the last run is still full.
  bool is_held_from_last_run();
  /// The source has nothing more to do for now.
  void rest();
  /// From now on a full queue holds the source. Before, no signal could end the wait.
  void enforce() { is_enforced_ = true; }

 private:
  [[nodiscard]] std::vector<BoundedQueue*> queues_for(const std::string& tag) const;
  [[nodiscard]] bool must_wait(const Transaction::SpaceRequest& demand) const;
  void refuse(const std::string& tag, const BoundedQueue& queue);
  void allow(const std::string& tag);
  void save(Transaction& transaction) const;

  const Topology::Input& input_;
  Store& store_;
  const Clock& clock_;
  const std::atomic<bool>& stopping_;
  const std::string key_;
  bool is_enforced_ = false;
  bool asks_first_ = false;  // the source calls has_room_for()

  /// The full queue that a tag's last batch went to, which the config does not always tell. The empty tag stands for
  /// the whole source.
  std::map<std::string, BoundedQueue*> overfilled_;
  std::set<std::string> refused_;
  Duration last_refusal_{0};
};

}  // namespace lagline
