#pragma once

#include "formats/field_path.h"
#include "pipeline/flow/delivery_stats.h"
#include "pipeline/stream/stream.h"

namespace lagline {

class TransactionalStream;

/// Rows that an output has taken, and that wait for a transaction.
struct StagedRows {
  Batch batch;
  const TransactionalStream* stream;
  const FieldPath* partition_key;  // may be null
  Reporter* output;                // it counts them as waiting
  DeliveryStats* deliveries;
};

/// Writes a query's rows and its reader's position to a remote service together, or not at all. It works on a thread of
/// its own, and tries a transaction again for as long as the reader keeps its shards. Any thread may use it.
class TransactionalWriter {
 public:
  virtual ~TransactionalWriter() = default;

  virtual void add(StagedRows rows) = 0;
  /// The rows added so far are all that the records before `position` will give, so they may be committed with it.
  virtual void seal(std::string position) = 0;

  /// True once the reader's shards have been revoked. It then reads nothing until restart().
  [[nodiscard]] virtual bool must_restart() const = 0;
  /// Drops the rows that wait, and lets the reader go on from what is committed. Only on the reader's thread.
  virtual void restart() = 0;
  /// Drops what is not committed, and ends the thread.
  virtual void close() = 0;

  /// The memory of all the rows that it holds.
  [[nodiscard]] virtual size_t bytes() const = 0;
  /// What is sealed but not committed, or why no transaction can be made.
  [[nodiscard]] virtual std::optional<Backlog> backlog() const = 0;
};

/// A stream whose service has transactions.
class TransactionalStream {
 public:
  virtual ~TransactionalStream() = default;

  /// Throws Error unless one transaction can hold a position in `input` and rows for both this stream and `other`.
  virtual void check_transactions(const Stream& input, const TransactionalStream& other) const = 0;
  /// `reader` was opened for transactions, and must outlive the writer. `waker` is woken when rows have left.
  [[nodiscard]] virtual std::unique_ptr<TransactionalWriter> open_writer(StreamReader& reader, Reporter& reporter,
                                                                         const Waker& waker) const = 0;
  /// For the stream's own counters.
  virtual void count_written(uint64_t records) const = 0;
};

}  // namespace lagline
