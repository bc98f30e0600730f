#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "pipeline/buffer/chunk_fragment.h"
#include "pipeline/buffer/figures.h"

namespace lagline {

/// What the tries so far have shown of a chunk that did not simply arrive or fail. It is not stored.
struct SendProgress {
  enum class Result : uint8_t { Unknown, Delivered, Refused };

  std::vector<Result> results;              // by place among the intact records; it may be shorter
  std::string refusal;                      // the latest reason
  std::optional<uint64_t> postponed_after;  // so many deliveries to its destination
  bool others_were_accepted = false;
};

/// A run of the fragments that have one key. It is staged while it takes more, then queued, then taken to be sent.
struct IndexedChunk {
  enum class State { Staged, Queued, Taken };

  uint64_t number = 0;  // rises with the time of its first fragment
  uint64_t turn = 0;    // its place in the queue
  std::string key;
  std::optional<ChunkKey> values;        // nothing if it was cut under other settings
  std::vector<ChunkFragment> fragments;  // all on disk or all in memory; never empty
  uint64_t records = 0;
  uint64_t bytes = 0;
  Instant since;
  Instant due = Instant::max();
  Instant queued_at;
  Instant earliest_waiting = Instant::max();
  State state = State::Staged;
  ChunkOrigin origin = ChunkOrigin::Source;
  bool follows_a_delivery = false;  // for the present try
  std::string_view given_up;        // once it is no longer for the output itself, the reason
  std::unique_ptr<SendProgress> progress;
  uint64_t discarded = 0;  // see Chunk::count_discarded()
  std::string note;        // see Chunk::note()

  [[nodiscard]] bool is_replayed() const { return origin != ChunkOrigin::Source; }
  [[nodiscard]] bool on_disk() const { return !fragments.front().in_memory; }
};

/// Which fragments make up which chunks, and which chunk is sent next. It does no I/O and has no lock.
class ChunkIndex {
 public:
  ChunkIndex(const BufferOptions& options, const FragmentBuilder& builder) : options_(options), fragments_(builder) {}

  /// Adds a fragment to the staged chunk of its key. True if a sender may now have to act sooner.
  bool add(const FragmentHeader& head, ChunkFragment fragment);
  /// Brings back a chunk of an earlier run. These come before any add(), in the order of their numbers.
  void restore(uint64_t number, const FragmentHeader& first, std::vector<ChunkFragment> fragments, bool staged,
               std::string note);

  /// Queues the staged chunks that are due, while the queue is shorter than `limit`.
  void queue_due(Instant now, size_t limit = SIZE_MAX);
  void queue_all() { queue_due(Instant::max()); }
  /// For a clock that was set back: queues the chunks that entered after `time`, and counts their age from then.
  void queue_entered_after(Instant time);
  /// The oldest queued chunk, or null.
  IndexedChunk* take();
  IndexedChunk& take(uint64_t number);
  void put_back(IndexedChunk& chunk);
  /// Moves a queued chunk behind all the others, also those that are still to come.
  void postpone(IndexedChunk& chunk);
  void give_up_queue(std::string_view reason);
  /// Some fragments leave a taken chunk, but not all.
  void remove_first_fragments(IndexedChunk& chunk, size_t count);
  /// The chunk must not be staged.
  void set_note(uint64_t number, std::string note);
  /// Notes that the records of a taken chunk's fragment are lost to damage.
  void empty_fragment(IndexedChunk& chunk, size_t fragment);
  /// The chunk must have been taken.
  void remove(const IndexedChunk& chunk);

  /// The chunks on disk that have changed since the last call.
  std::vector<const IndexedChunk*> take_changed();

  [[nodiscard]] const std::map<uint64_t, IndexedChunk>& chunks() const { return chunks_; }
  [[nodiscard]] bool has_queued() const { return !queue_.empty(); }
  [[nodiscard]] bool has_unpostponed() const { return has_queued() && queue_.begin()->first < kFirstPostponedTurn; }
  [[nodiscard]] bool has_staged() const { return !staged_.empty(); }
  [[nodiscard]] Instant next_due() const { return due_.empty() ? Instant::max() : due_.begin()->first; }
  [[nodiscard]] uint64_t records() const { return records_; }
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  void describe(BufferFigures& figures) const;
  /// When the chunk that has been due longest should have left. Instant::max() without any.
  [[nodiscard]] Instant earliest_due() const;
  /// The earliest Trail::waiting_since() of its records. Likewise.
  [[nodiscard]] Instant earliest_waiting() const;

 private:
  static constexpr uint64_t kFirstPostponedTurn = uint64_t{1} << 62;

  IndexedChunk& stage(uint64_t number, const FragmentHeader& head);
  void append(IndexedChunk& chunk, ChunkFragment fragment);
  void queue(IndexedChunk& chunk);
  [[nodiscard]] Instant due_time(const IndexedChunk& chunk) const;

  const BufferOptions& options_;
  const FragmentBuilder& fragments_;
  std::map<uint64_t, IndexedChunk> chunks_;
  std::unordered_map<std::string_view, IndexedChunk*> staged_;  // by key
  std::set<std::pair<Instant, uint64_t>> due_;                  // the same, by time
  std::map<uint64_t, uint64_t> queue_;                          // numbers, by turn
  std::set<uint64_t> changed_;
  uint64_t next_number_ = 0;
  uint64_t next_postponed_turn_ = kFirstPostponedTurn;
  Instant latest_time_;  // that it has been told of
  uint64_t records_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace lagline
