#pragma once

#include <functional>

#include "pipeline/batch.h"
#include "pipeline/buffer/chunk_keys.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

/// Thrown by a send that no retry could mend. The chunk goes to <secondary>, or is set aside on disk.
class Unrecoverable : public Error {
 public:
  using Error::Error;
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

  /// Its size as it counts towards chunk_limit_size.
  [[nodiscard]] virtual uint64_t weight() const = 0;

  /// Hands over the records in order, a megabyte at most at a time. It may be called again.
  virtual void for_each_batch(const std::function<void(Batch&)>& take) = 0;

  /// Turns true a few seconds after the daemon is told to stop. Whatever waits for a peer must ask several times a
  /// second, and then throw Error.
  [[nodiscard]] virtual bool is_cancelled() = 0;

  /// Committed together with the note that the chunk is sent, if the send returns.
  Transaction transaction;
};

}  // namespace lagline
