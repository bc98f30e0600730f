#pragma once

#include <deque>
#include <memory>

#include "pipeline/engine/committer.h"
#include "pipeline/engine/topology.h"
#include "pipeline/engine/worker_pool.h"
#include "pipeline/flow/memory_budget.h"
#include "pipeline/os/waker.h"

namespace lagline {

/// One source's path to the store. Workers decode, filter and encode its batches side by side; the source's own
/// thread then submits the results in order, so a slow output holds up no other source.
class Lane final : public Emitter {
 public:
  struct Shared {
    Store& store;
    Committer& committer;
    MemoryBudget& budget;
    WorkerPool& workers;
    const std::atomic<bool>& stopping;
  };

  Lane(const Topology::Input& input, Shared shared);

  [[nodiscard]] const Topology::Input& input() const { return input_; }
  /// How many transactions it has submitted.
  [[nodiscard]] uint64_t submitted() const { return submitted_; }

  void emit(Batch batch, Transaction progress, Decoder decode) override;
  void emit_at_once(Batch batch, Transaction progress) override;
  void save(Transaction progress) override;
  void flush() override;
  void sync() override;
  bool try_sync() override;
  void complete_round() override { input_.station->complete_round(); }
  [[nodiscard]] Store& store() const override { return shared_.store; }
  [[nodiscard]] MemoryBudget& memory() const override { return shared_.budget; }
  [[nodiscard]] const Waker& waker() const override { return waker_; }
  [[nodiscard]] bool stopping() const override { return shared_.stopping; }

  /// Flushes, because the source has nothing more to do for now.
  void rest();
  /// Gives up what has not been submitted. After a failure, nothing later may be committed.
  void abandon();

 private:
  class Job;

  void start_job(Batch batch, Transaction progress, Decoder decode, uint64_t memory);
  void reserve_memory(uint64_t bytes);
  void wait_for_the_disk();
  void submit_oldest();

  const Topology::Input& input_;
  Shared shared_;
  Waker waker_;
  MemoryBudget uncommitted_;  // this lane's own part of what the shared one counts
  std::deque<std::shared_ptr<Job>> in_flight_;
  uint64_t submitted_ = 0;
};

}  // namespace lagline
