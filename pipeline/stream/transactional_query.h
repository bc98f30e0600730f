#pragma once

#include "pipeline/stream/consumer.h"
#include "pipeline/stream/query.h"
#include "pipeline/stream/query_clock.h"
#include "pipeline/stream/transactional_writer.h"

namespace lagline {

/// Runs a Query in a consumer group exactly once, by the transactions of the stream's service.
///
/// No state is saved. Whenever the query holds no record, as just after its windows have closed, the rows so far and
/// the reader's position are sealed, to be committed together. After a rebalance or a crash, all that was not committed
/// is dropped, and whoever has the shards reads those records again.
///
/// Rows and seals reach the writer when their local Transaction is committed. So they keep their order, and a position
/// is not committed before the rows for other outputs are durable.
class TransactionalQuery {
 public:
  TransactionalQuery(Query& query, Consumer& consumer, const TransactionalStream& destination, const Clock& clock,
                     Reporter& reporter);

  /// Throws Error unless rows for `stream` can be part of its transactions.
  void check_destination(const TransactionalStream& stream) const {
    destination_.check_transactions(consumer_.stream(), stream);
  }
  /// For outputs, on any thread. The writer gets the rows once `transaction` is committed.
  void stage(StagedRows rows, Transaction& transaction) const;

  /// Call it once the consumer is open. `hand_on` emits a batch of rows.
  void start(Emitter& emitter, std::function<void(Batch)> hand_on);
  /// Returns whether it has read anything. Throws StateLimitReached.
  bool step();
  [[nodiscard]] Duration time_to_sleep() const;
  // These work as in Task.
  void drain();
  void stop();
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const;

 private:
  [[nodiscard]] bool is_full() const;
  void restart();
  void hand_on_rows(std::string position);
  void await_commits();

  Query& query_;
  Consumer& consumer_;
  const TransactionalStream& destination_;
  const Clock& clock_;
  Reporter& reporter_;
  Emitter* emitter_ = nullptr;
  std::function<void(Batch)> hand_on_;
  std::optional<QueryClock> time_;
  std::unique_ptr<TransactionalWriter> writer_;

  Outbox outbox_;
  Arena arena_;
  std::vector<StreamRecord> records_;
  std::string sealed_position_;
};

/// An output that can write in the transactions of a query.
class TransactionalOutput {
 public:
  virtual ~TransactionalOutput() = default;

  /// Null unless the config asks for that.
  [[nodiscard]] virtual const TransactionalStream* transactional_stream() const = 0;
  virtual void write_for(const TransactionalQuery& query) = 0;
};

}  // namespace lagline
