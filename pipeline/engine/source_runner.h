#pragma once

#include <deque>
#include <memory>

#include "pipeline/engine/admission.h"
#include "pipeline/engine/ordered_stage.h"
#include "pipeline/engine/runner.h"
#include "pipeline/engine/topology.h"
#include "pipeline/engine/worker_pool.h"
#include "pipeline/flow/memory_budget.h"

namespace lagline {

/// One source's path to the store. Workers decode, filter and encode its batches side by side; the source's own
/// thread then submits the results in order, so a slow output holds up no other source.
///
/// If its records may reach a HoldingFilter, the workers only decode, and the source's thread does the rest in order.
class SourceRunner final : public Runner, public Emitter {
 public:
  struct Shared {
    const ComponentRegistry& components;
    const Clock& clock;
    Store& store;
    Committer& committer;
    MemoryBudget& budget;
    WorkerPool& workers;
    const std::atomic<bool>& stopping;
    std::function<void()> while_waiting;  // for room in an output
  };

  SourceRunner(const Topology::Input& input, Shared shared);

  [[nodiscard]] OrderedStage& ordered_stage() { return ordered_stage_; }
  [[nodiscard]] const OrderedStage& ordered_stage() const { return ordered_stage_; }
  /// As Admission's.
  void enforce_limits() { admission_.enforce(); }

  void start() override;
  Duration poll() override;
  void rest() override;
  void sleep(Duration time) override { waker_.wait(time, is_held_ ? -1 : task.wake_descriptor()); }
  void drain() override;
  void abandon() override;
  [[nodiscard]] uint64_t submitted() const override { return submitted_; }

  void emit(Batch batch, Transaction progress, Decoder decode) override;
  void emit_at_once(Batch batch, Transaction progress) override;
  bool has_room_for(const std::string& tag, uint64_t bytes) override;
  void save(Transaction progress) override;
  void flush() override;
  void sync() override;
  bool try_sync() override;
  void complete_round() override { stats.complete_round(); }
  [[nodiscard]] Store& store() const override { return shared_.store; }
  [[nodiscard]] MemoryBudget& memory() const override { return shared_.budget; }
  [[nodiscard]] const Waker& waker() const override { return waker_; }
  [[nodiscard]] bool stopping() const override { return shared_.stopping; }

 private:
  class Job;

  void note_emitted(const Batch& batch, bool has_raw_bytes);
  void start_job(Batch batch, Transaction progress, Decoder decode, uint64_t memory);
  void reserve_memory(uint64_t bytes);
  void wait_for_the_disk();
  void release_groups(const std::vector<std::string>& keys);
  void submit_oldest();
  void submit(Transaction transaction, const std::string& tag, uint64_t reserved);

  const Topology::Input& input_;
  Shared shared_;
  Admission admission_;
  OrderedStage ordered_stage_;
  MemoryBudget uncommitted_;  // this source's own part of what the shared one counts
  std::deque<std::shared_ptr<Job>> in_flight_;
  // Since the last one that grew huge on its way, as with a chunk key for each record. Few such may be in flight.
  size_t usual_batches_ = 0;
  uint64_t submitted_ = 0;
  bool is_held_ = false;
};

}  // namespace lagline
