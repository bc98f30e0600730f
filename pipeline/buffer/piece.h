#pragma once

// A piece is the part of one batch that has one chunk key. It is a frame, also in memory:
//
//   head   = key, time of entry (zigzag varint, ns), weight (8), tag
//   key    = XXH3 of the settings that cut it (8), then as ChunkKeys::encode() writes
//   record = event time (8, ns), fields as in formats/packed.h
//
// The key and the tag each follow a varint size. A start reads only the heads. The records are
// stored as they came and encoded only when sent, so any later config can send them.

#include <functional>
#include <memory>

#include "pipeline/batch.h"
#include "pipeline/buffer/options.h"
#include "pipeline/storage/frame.h"

namespace lagline {

struct PieceHead {
  std::string key;
  Instant entered;
  uint64_t weight = 0;  // the bytes that count towards the limits

  /// The records need not follow.
  static PieceHead read(std::string_view piece);
};

/// A piece that waits in a buffer.
struct Piece {
  uint64_t offset = 0;  // of its frame in the log
  uint32_t frame_size = 0;
  uint32_t records = 0;
  uint64_t weight = 0;
  std::shared_ptr<Frame> in_memory;  // in place of an offset
  bool is_known_damaged = false;     // `records` are those that are intact
};

/// Adds a piece's tag and records to `batch`, as views of `piece`.
void unpack_piece(std::string_view piece, Batch& batch);

/// Divides batches into pieces, each of which fits a chunk. Any thread may use it.
class PieceCutter {
 public:
  /// A batch's size as it is sent, or nothing if its stored size will do.
  using Scales = std::function<std::optional<uint64_t>(const Batch&)>;
  using Taker = std::function<void(PieceHead head, Frame piece)>;

  PieceCutter(const BufferOptions& options, Scales scales);

  void cut(const Batch& batch, Instant entered, const Taker& take) const;

  /// Nothing if the key was made under other settings.
  [[nodiscard]] std::optional<ChunkKey> decode(std::string_view key) const;

 private:
  void cut_group(const std::string& tag, std::span<const Record> records, PieceHead head, const Taker& take) const;

  const BufferOptions& options_;
  Scales scales_;
  uint64_t largest_piece_;
  uint64_t settings_;
};

}  // namespace lagline
