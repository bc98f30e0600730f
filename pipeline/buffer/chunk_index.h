#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "pipeline/buffer/figures.h"
#include "pipeline/buffer/piece.h"

namespace lagline {

/// A run of the pieces that have one key. It is staged while it takes more, then queued, then taken to be sent.
struct IndexedChunk {
  enum class State { Staged, Queued, Taken };

  uint64_t number = 0;  // rises with the time of its first piece
  std::string key;
  std::optional<ChunkKey> values;  // nothing if it was cut under other settings
  std::vector<Piece> pieces;       // all on disk or all in memory; never empty
  uint64_t records = 0;
  uint64_t bytes = 0;
  Instant since;
  Instant due = Instant::max();
  State state = State::Staged;
  std::string_view given_up;  // once it is no longer for the output itself, the reason

  [[nodiscard]] bool on_disk() const { return !pieces.front().in_memory; }
};

/// Which pieces make up which chunks, and which chunk is sent next. It does no I/O and has no lock.
class ChunkIndex {
 public:
  ChunkIndex(const BufferOptions& options, const PieceCutter& cutter) : options_(options), cutter_(cutter) {}

  /// Adds a piece to the staged chunk of its key. True if a sender may now have to act sooner.
  bool add(const PieceHead& head, Piece piece);
  /// Brings back a chunk of an earlier run. These come before any add(), in the order of their numbers.
  void restore(uint64_t number, const PieceHead& first, std::vector<Piece> pieces, bool staged);

  /// Queues the staged chunks that are due, while the queue is shorter than `limit`.
  void queue_due(Instant now, size_t limit = SIZE_MAX);
  void queue_all() { queue_due(Instant::max()); }
  /// The oldest queued chunk, or null.
  IndexedChunk* take();
  IndexedChunk& take(uint64_t number);
  void put_back(IndexedChunk& chunk);
  void give_up_queue(std::string_view reason);
  /// Some pieces leave a taken chunk, but not all.
  void remove_first_pieces(IndexedChunk& chunk, size_t count);
  /// Notes that just these many records of a taken chunk's piece are intact.
  void reduce_piece(IndexedChunk& chunk, size_t piece, uint32_t intact);
  /// The chunk must have been taken.
  void remove(const IndexedChunk& chunk);

  /// The chunks on disk that have changed since the last call.
  std::vector<const IndexedChunk*> take_changed();

  [[nodiscard]] const std::map<uint64_t, IndexedChunk>& chunks() const { return chunks_; }
  [[nodiscard]] bool has_queued() const { return !queue_.empty(); }
  [[nodiscard]] Instant next_due() const { return due_.empty() ? Instant::max() : due_.begin()->first; }
  [[nodiscard]] uint64_t records() const { return records_; }
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  void describe(BufferFigures& figures) const;

 private:
  IndexedChunk& stage(uint64_t number, const PieceHead& head);
  void append(IndexedChunk& chunk, Piece piece);
  void queue(IndexedChunk& chunk);
  [[nodiscard]] Instant due_time(const IndexedChunk& chunk) const;

  const BufferOptions& options_;
  const PieceCutter& cutter_;
  std::map<uint64_t, IndexedChunk> chunks_;
  std::unordered_map<std::string_view, IndexedChunk*> staged_;  // by key
  std::set<std::pair<Instant, uint64_t>> due_;                  // the same, by time
  std::set<uint64_t> queue_;
  std::set<uint64_t> changed_;
  uint64_t next_number_ = 0;
  uint64_t records_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace lagline
