#pragma once

#include "pipeline/stream/consumer.h"
#include "pipeline/stream/history_reader.h"
#include "pipeline/stream/position_marks.h"
#include "pipeline/stream/query.h"
#include "pipeline/stream/query_clock.h"
#include "pipeline/stream/step_log.h"
#include "pipeline/stream/transactional_query.h"

namespace lagline {

/// Runs a Query over a stream, exactly once.
///
/// A checkpoint commits the position, the query's state and the rows finished since the last one, together. Only
/// then are the rows handed on, and their delivery erases them. So after a crash a row is either computed for the
/// first time or repeated word for word, and never computed twice with different records.
///
/// A large state is not saved whole each time, or a row would cost more the longer its window is. Between snapshots a
/// checkpoint holds only the steps taken, which a restart takes again.
///
/// After an edit the query keeps the state that still fits, and rebuilds the rest from the stream. Nothing is saved
/// until that is done, so an interrupted rebuild just starts again.
///
/// In a consumer group no state is saved. The group is told of the position before the oldest open window, once the
/// rows of the earlier ones are delivered, and whoever reads on from there counts each record at least once. If an
/// output asks for exactly once there, a TransactionalQuery does the work instead.
///
/// It never waits for the disk, so that a report on a stuck pipeline is not stuck with it. One checkpoint is under way
/// at a time, and reading pauses once the rows for the next grow large.
class QuerySource : public Source {
 public:
  void start(Emitter& emitter) override;
  Duration poll() override;
  void drain() override;
  void stop() override;
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override;
  [[nodiscard]] bool emits_results() const override { return true; }

  /// Call it while the config loads, for each output that has exactly_once. Throws Error.
  const TransactionalQuery& write_in_transactions(const TransactionalStream& destination);

 protected:
  /// Call it from configure().
  void define(std::unique_ptr<Query> query, const Setup& setup, std::string_view identity,
              std::string_view definition = {});

  Consumer consumer_;

 private:
  /// What is still to be done before new records can be read.
  struct Recovery {
    std::optional<HistoryReader> history;
    Instant snapshot_time;
    std::vector<StepLog::Step> steps;

    [[nodiscard]] Instant last_time() const { return steps.empty() ? snapshot_time : steps.back().time; }
  };
  enum class Saving { Snapshot, Steps };

  void start_in_transactions();
  std::string restore(std::string_view saved, StepLog::Saved since);
  void recover();
  void replay(std::span<const StepLog::Step> steps);
  bool step_unless_halted();
  bool step();
  [[nodiscard]] bool outbox_is_full() const;
  void follow_clock();
  void take_records(std::string position_before, Instant now, Outbox& out);
  [[nodiscard]] bool is_in_a_group() const { return consumer_.stream().resuming() == Stream::Resuming::ByGroup; }
  [[nodiscard]] Duration time_to_checkpoint(bool caught_up) const;
  [[nodiscard]] Saving usual_saving() const;
  void checkpoint(Saving saving);
  [[nodiscard]] std::string snapshot(const Query::History& history);
  [[nodiscard]] std::string progress();
  void await_checkpoint();
  void hand_on(Batch rows, Transaction delivered);
  void hand_on_rows();
  [[nodiscard]] std::string outbox_prefix() const { return "outbox/" + consumer_.key() + '\0'; }
  [[nodiscard]] std::string outbox_key(size_t batch) const { return fmt::format("{}{:06}", outbox_prefix(), batch); }

  std::unique_ptr<Query> query_;
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::optional<TransactionalQuery> transactional_;

  std::optional<QueryClock> time_;
  std::optional<Recovery> recovery_;
  PositionMarks marks_;
  Outbox outbox_;
  Arena arena_;
  std::vector<StreamRecord> records_;

  bool committing_ = false;
  std::atomic<bool> committed_ = false;
  std::deque<Batch> rows_in_commit_;
  std::atomic<uint64_t> rows_handed_on_ = 0;
  std::string finished_position_;  // a restart from the last snapshot reads no record from before it

  std::string why_halted_;
  std::atomic<bool> halted_ = false;
  bool unsaved_ = false;
  bool has_rewound_ = false;  // since the last snapshot; steps cannot report that
  Duration saved_at_{};       // an uptime
  StepLog steps_;
  Duration snapshot_at_{};
  size_t snapshot_size_ = 0;
};

}  // namespace lagline
