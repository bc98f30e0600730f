#pragma once

#include <functional>

#include "pipeline/batch.h"
#include "pipeline/buffer/chunk_keys.h"
#include "pipeline/buffer/record_id.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

/// Thrown by a send that no retry could fix. The chunk goes to <secondary>, or is set aside on disk.
class Unrecoverable : public Error {
 public:
  using Error::Error;
};

/// Thrown by a send that the destination answered with a no, as for a wrong password. The chunk is tried again.
class Refused : public Error {
 public:
  using Error::Error;
};

/// Thrown by a send whose refusal may be the chunk's fault or the destination's. The chunk is tried again behind the
/// others, whose fate then tells which.
class Postponed : public Refused {
 public:
  using Refused::Refused;
};

/// Thrown by a send whose destination has said when to try again. The next try is no sooner, up to an hour.
class Throttled : public Error {
 public:
  Throttled(const std::string& cause, Duration asked) : Error(cause), wait(asked) {}

  Duration wait;
};

/// Records that are being sent together. It lasts for one try, on one thread.
///
/// Reading it may throw Error. If it meets damage, the buffer counts what is lost, and it goes on with the rest.
class Chunk {
 public:
  virtual ~Chunk() = default;

  /// 32 hex digits, the same on every try.
  [[nodiscard]] virtual const std::string& id() const = 0;
  [[nodiscard]] virtual const ChunkKey& key() const = 0;
  /// Empty unless tag is a chunk key.
  [[nodiscard]] const std::string& tag() const { return key().tag; }
  /// Exact once it has been read.
  [[nodiscard]] virtual uint64_t record_count() const = 0;

  /// False if earlier tries have settled some of its records, which are then left out.
  [[nodiscard]] virtual bool is_complete() const = 0;
  /// Its size as it counts towards chunk_limit_size.
  [[nodiscard]] virtual uint64_t weight() const = 0;

  /// Hands over the records in order, a megabyte at most at a time. It may be called again.
  virtual void for_each_batch(const std::function<void(Batch&)>& take) = 0;
  /// The ids of the records that for_each_batch() is handing over.
  [[nodiscard]] virtual std::span<const RecordId> record_ids() const = 0;

  // These report on one record. Its place counts from 0, in the order of for_each_batch(). A later try holds only the
  // records that have no mark. When a send returns, those count as delivered.

  /// It has no effect on a record that is marked as refused.
  virtual void mark_delivered(uint64_t place) = 0;
  /// The record itself is at fault. It goes to <secondary>, or is set aside on disk.
  virtual void mark_refused(uint64_t place, std::string_view why) = 0;
  /// The destination has discarded so many of the delivered records, without saying which, and forbids a retry.
  virtual void count_discarded(uint64_t records) = 0;
  /// True if the chunk's destination is known to work: since this chunk was last Postponed, it has taken some of its
  /// records or another chunk. For a chunk of one record, a delivery just before is enough.
  [[nodiscard]] virtual bool were_others_accepted() const = 0;

  /// What an earlier try has saved, also in an earlier run. Empty unless it is complete.
  [[nodiscard]] virtual std::string_view note() const = 0;
  /// Makes the note durable, and with it just which records the chunk holds: a restart may otherwise add some. While
  /// the disk fails the note is kept only in memory, since sending is what frees the disk.
  virtual void save_note(std::string note) = 0;

  /// Turns true a few seconds after the daemon is told to stop. Whatever waits for a peer must ask several times a
  /// second, and then throw Error.
  [[nodiscard]] virtual bool is_cancelled() = 0;

  /// Committed together with the note that the chunk is sent, if the send returns.
  Transaction transaction;
};

}  // namespace lagline
