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
  size_t dropped_records = 0;  // those that the query could not use, and has counted as dropped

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
/// Its clock is the `now` that it is given, which never goes back.
class Query {
 public:
  virtual ~Query() = default;

  /// The fields that it reads; no others need be decoded.
  [[nodiscard]] virtual FieldSelection fields() const = 0;

  /// Takes in records read at `now`, after advance() to the same time. They are valid only during the call.
  virtual void process(std::span<const StreamRecord> records, Instant now, Outbox& out) = 0;
  /// Closes the windows that end by `now`.
  virtual void advance(Instant now, Outbox& out) = 0;
  /// When advance() may next have something to do.
  [[nodiscard]] virtual std::optional<Instant> next_deadline() const = 0;
  /// Closes every window at once, and starts afresh.
  virtual void finish(Outbox& out) = 0;

  /// Saved state fits only a query with the same fingerprint.
  [[nodiscard]] virtual std::string fingerprint() const = 0;
  virtual void save(ByteWriter& out) const = 0;
  virtual void restore(ByteReader& in) = 0;
  /// Records read before this time have no bearing on the state any more. Nothing if none has.
  [[nodiscard]] virtual std::optional<Instant> oldest_open() const = 0;
};

}  // namespace lagline
