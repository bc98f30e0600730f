#pragma once

#include "pipeline/buffer/buffer_queue.h"
#include "pipeline/flow/stranded_records.h"
#include "pipeline/replay/replay_input.h"

namespace lagline {

/// A stored buffer that no output owns.
///
/// It is read through a snapshot of the store. The running store would apply retention to it as soon as it was open,
/// before anything said which of its frames are needed.
class StrandedBuffer final : public ReplayInput {
 public:
  /// Damaged records count as dropped by `output`. Throws Error.
  StrandedBuffer(std::string name, Store& store, const Host& host, const BufferOptions& options, Reporter& output,
                 StrandedRecords& stranded);

  [[nodiscard]] uint64_t records_damaged() const { return damaged_; }

  [[nodiscard]] uint64_t records_left() const override { return index_.records(); }
  [[nodiscard]] bool is_finished() const override { return is_deleted_; }
  void take_part(uint64_t bytes, const Taker& take, Transaction& transaction) override;
  void delete_what_has_left() override;

 private:
  struct Snapshot;

  void count_damage(std::span<const Damage> damage, uint64_t lost);

  const std::string name_;
  Store& store_;
  Reporter& output_;
  StrandedRecords& stranded_;
  std::shared_ptr<Snapshot> snapshot_;
  const FragmentBuilder fragments_;
  ChunkIndex index_;
  uint64_t damaged_ = 0;
  bool is_deleted_ = false;
};

}  // namespace lagline
