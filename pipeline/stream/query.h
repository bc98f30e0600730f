#pragma once

#include <deque>
#include <span>

#include "pipeline/stream/stream.h"

namespace lagline {

/// A query's finished rows, a batch for each tag.
class Outbox {
 public:
  Batch& batch_for(std::string_view tag) { return find_or_add(batches, tag); }
  /// For rows that count no record, and so are never computed a second time. They need not wait for a stuck disk.
  Batch& notices_for(std::string_view tag) { return find_or_add(commit_is_overdue ? uncommitted : batches, tag); }

  std::deque<Batch> batches;
  std::deque<Batch> uncommitted;
  bool commit_is_overdue = false;
  bool earlier_rows_are_committed = false;
  bool wants_checkpoint = false;  // oldest_open() has moved on, although there are no rows
  size_t dropped_records = 0;     // those that the query could not use, and has counted as dropped

 private:
  static Batch& find_or_add(std::deque<Batch>& list, std::string_view tag) {
    for (Batch& batch : list) {
      if (batch.tag == tag) return batch;
    }
    return list.emplace_back(std::string(tag));
  }
};

/// A computation over a stream whose state can be saved: SQL, or the latency report. One thread uses it.
///
/// Its clock is the `now` that it is given, which goes back only through rewind().
class Query {
 public:
  /// What an earlier run left, perhaps of a query that has been edited since.
  struct Saved {
    std::string_view state;                      // from save()
    std::span<const std::string_view> progress;  // from each later save_progress()
    bool is_version_1 = false;                   // of the stored formats
  };

  /// What rebuilding the state from the stream would take.
  struct History {
    std::optional<Instant> since;        // the records that were read from then on
    std::vector<Instant> window_starts;  // and which of them were read before each of these
  };

  virtual ~Query() = default;

  /// The fields that it reads; no others need be decoded.
  [[nodiscard]] virtual FieldSelection fields() const = 0;

  /// Takes in records read at `now`, after advance() to the same time. They are valid only during the call.
  virtual void process(std::span<const StreamRecord> records, Instant now, Outbox& out) = 0;
  /// Closes the windows that end by `now`.
  virtual void advance(Instant now, Outbox& out) = 0;
  /// When advance() may next have something to do.
  [[nodiscard]] virtual std::optional<Instant> next_deadline() const = 0;
  /// Closes every window at once, and starts again.
  virtual void finish(Outbox& out) = 0;

  /// Sets its clock back. No record leaves its windows uncounted.
  virtual void rewind(Instant from, Instant to, Outbox& out) = 0;
  [[nodiscard]] virtual std::optional<Duration> shortest_window() const = 0;

  /// Records read before this time have no bearing on the state any more. Nothing if none has.
  [[nodiscard]] virtual std::optional<Instant> oldest_open() const = 0;
  [[nodiscard]] virtual History history() const = 0;
  /// Transactions need moments at which it holds no record, however many come. If it has none, this says why.
  [[nodiscard]] virtual std::optional<std::string> why_never_empty() const { return "it is not SQL"; }

  virtual void save(ByteWriter& out) = 0;
  /// For the checkpoints between two calls of save(): what an edited query could not work out from the records, such as
  /// which windows have closed.
  virtual void save_progress(ByteWriter& out) = 0;

  // A restart makes these three calls in turn. In between it gives the query records again, at the times at which they
  // were first read, and discards the rows that come of them.

  /// Restores the saved state that still fits. If other parts must be rebuilt, returns the time from which they need
  /// the records that were read before save().
  virtual std::optional<Instant> restore(const Saved& saved) = 0;
  /// Those records have been given. The ones that were read after save() follow.
  virtual void end_rebuild() = 0;
  /// It has caught up with `now`. `out` gets the windows that have ended by an edited query's rules, but not by the old
  /// one's.
  virtual void resume(Instant now, Outbox& out) = 0;
};

/// Query::process(), which also counts the records that the query has not dropped as passed on.
inline void process_and_count(Query& query, std::span<const StreamRecord> records, Instant now, Outbox& out,
                              Reporter& reporter) {
  query.process(records, now, out);
  const size_t used = records.size() - std::exchange(out.dropped_records, 0);
  reporter.count_in(used);
  reporter.count_out(used);
}

}  // namespace lagline
