#pragma once

#include <functional>
#include <span>

#include "pipeline/batch.h"
#include "pipeline/buffer/record_id.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

/// Stored records that a replay moves into a buffer. Each leaves here in the commit in which it enters there, so a
/// crash neither loses nor repeats one. Its methods throw Error, after which it must not be used again.
class ReplayInput {
 public:
  /// The ids share their origin.
  using Taker = std::function<void(const Batch& batch, std::span<const RecordId> ids)>;

  virtual ~ReplayInput() = default;

  [[nodiscard]] virtual uint64_t records_left() const = 0;
  [[nodiscard]] virtual bool is_finished() const = 0;
  /// Hands over about `bytes` of records, and notes in `transaction` that they have left.
  virtual void take_part(uint64_t bytes, const Taker& take, Transaction& transaction) = 0;
  /// Follows that transaction's commit.
  virtual void delete_what_has_left() = 0;
};

}  // namespace lagline
