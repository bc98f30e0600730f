#pragma once

#include <condition_variable>
#include <list>

#include "formats/config/tag_pattern.h"
#include "pipeline/buffer/chunk_sender.h"
#include "pipeline/buffer/replay_figures.h"
#include "pipeline/context/state_claim.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/storage/log_space.h"

namespace lagline {

/// Holds an output's records from their source's commit until a BufferFlusher has delivered them. Any thread may use
/// it. A record in it is always waiting, counted as out, or counted as dropped under a reason.
class BufferQueue final : public BoundedQueue {
 public:
  /// `on_work` is called whenever a chunk may have to be sent sooner. It must be quick, and must not use the queue.
  BufferQueue(const BufferOptions& options, StateOwner owner, const Setup& setup, std::function<void()> on_work);

  /// Which queue gets the records of some tags, from a buffer whose output has left the config.
  struct Share {
    TagPattern pattern;
    BufferQueue* queue;
  };

  [[nodiscard]] StateClaim& claim() { return claim_; }
  /// Each record of that stored buffer is to go to the first share that takes its tag, or else to this queue.
  void inherit(const std::string& stored_as, std::vector<Share> shares) { inherited_[stored_as] = std::move(shares); }
  /// Moves those records, and those of the claim's to_merge. Every queue must be open.
  void take_over_inherited();

  // As Output's. open() restores what earlier runs stored, also under other settings.
  void open(Store& store);
  void write(const Batch& batch, Transaction& transaction);
  bool offer(const Batch& batch, Transaction& transaction);
  void find_queues(std::vector<BoundedQueue*>& queues);

  [[nodiscard]] const std::string& owner() const override { return reporter_.id(); }
  [[nodiscard]] int64_t room() const override;
  [[nodiscard]] bool is_empty() const override;
  void make_room(uint64_t bytes) override;
  void wait_for_room() override;
  void reserve(uint64_t bytes, Transaction& transaction) override;

  /// How many bytes a replay may add now. It leaves half of the buffer to the sources, or else adds one part at a time.
  uint64_t room_for_replay();
  /// The records keep their ids, which share their origin. They go to disk, and are due at once.
  void add_replayed(const Batch& batch, std::span<const RecordId> ids, ChunkOrigin origin, Transaction& transaction);
  [[nodiscard]] ReplayFigures replay_figures() const;

  // The rest is for the flusher.

  /// Queues the staged chunks whose time has come.
  void queue_due();
  void queue_all();
  /// When there will be a chunk to take.
  [[nodiscard]] Instant next_due() const;
  /// The oldest queued chunk, or null. It is the caller's alone until put_back() or remove().
  IndexedChunk* take();
  void put_back(IndexedChunk& chunk);
  /// Puts it back behind the others. True if one is queued that has never been postponed.
  bool postpone(IndexedChunk& chunk);
  /// Takes a chunk out for good, in one commit with what its delivery has put in the outcome's transaction. If that
  /// stores anything, the chunk leaves only with the commit, and `after_commit` is called then.
  void remove(IndexedChunk& chunk, ChunkSender::Delivered outcome, std::function<void()> after_commit);
  void note_damage(IndexedChunk& chunk, size_t fragment, const BufferLog::Reader::Contents& left);
  /// As Chunk::save_note().
  void save_note(IndexedChunk& chunk, std::string note);
  /// Marks every chunk that is queued or due as no longer for the output itself.
  void give_up_queued(std::string_view reason);

  /// drop_oldest_chunk applies only while chunks are being sent.
  void set_flushing(bool is_flushing) { is_flushing_ = is_flushing; }
  /// While there is a reason, a source that finds the queue full fails with it instead of waiting.
  void set_unsendable(std::optional<std::string> reason);
  /// Keeps what is in memory for the next run or the next config. Later records go to disk too.
  void move_to_disk();

  [[nodiscard]] Store& store() const { return *store_; }
  [[nodiscard]] const BufferOptions& options() const { return options_; }
  [[nodiscard]] Reporter& reporter() const { return reporter_; }
  [[nodiscard]] std::string set_aside_folder() const;
  [[nodiscard]] const BufferLog& log() const { return *log_; }
  [[nodiscard]] const std::string& name() const { return claim_.owner.name; }
  [[nodiscard]] std::optional<Backlog> backlog() const;
  /// All but the figures about sending.
  [[nodiscard]] BufferFigures figures() const;
  // As ChunkIndex's.
  [[nodiscard]] Instant earliest_due() const;
  [[nodiscard]] Instant earliest_waiting() const;

  std::string fluentd_path;  // where fluentd would have kept its chunks; empty if in memory

 private:
  void load(BufferLog& log, ChunkIndex& index);
  void merge(const std::string& stored_as, std::span<const Share> shares);
  void rechunk(BufferLog& log, ChunkIndex& index, uint64_t chunk_number, std::span<const Share> shares);

  uint64_t add_new(const Batch& batch, Transaction& transaction);
  void add_again(const Batch& batch, const BufferLog::Reader::Contents& contents, std::span<const Share> shares,
                 Transaction& transaction);
  uint64_t add(const Batch& batch, std::span<const RecordId> ids, Instant entered, bool in_memory,
               Transaction& transaction, ChunkOrigin origin = ChunkOrigin::Source);
  void accept(const FragmentHeader& head, ChunkFragment fragment, size_t tag_hash);
  void add_to_disk(IndexedChunk& chunk, Transaction& transaction);
  void commit_cursor();
  void flush_for_room();
  void collect(MetricWriter& out) const;

  // These need the lock.
  void remove_locked(IndexedChunk& chunk, ChunkSender::Delivered outcome, std::function<void()> after_commit);
  [[nodiscard]] std::string why_waiting(const IndexedChunk& chunk) const;

  const BufferOptions& options_;
  StateClaim claim_;
  const Clock& clock_;
  ComponentRegistry& components_;
  Reporter& reporter_;
  const FragmentBuilder fragments_;
  const std::function<void()> on_work_;
  RecordIdSequence ids_;
  std::map<std::string, std::vector<Share>> inherited_;
  std::list<BufferLog> merging_;  // the store refers to one until it has been removed

  Store* store_ = nullptr;
  std::optional<BufferLog> log_;
  std::optional<LogSpace> space_;
  std::atomic<bool> in_memory_;
  std::atomic<bool> is_flushing_ = false;
  std::atomic<bool> is_full_ = false;
  std::atomic<uint64_t> admitted_ = 0;  // bytes that were given room, and are not yet in the index

  mutable std::mutex mutex_;
  std::condition_variable chunk_left_;
  ChunkIndex index_;
  std::optional<std::string> unsendable_;
  TagSet tags_;  // of the records that have entered since it was last empty
  Instant last_left_;
  Instant last_look_;
  Instant latest_entry_;
  BufferFigures totals_;
  ReplayFigures replayed_;
};

}  // namespace lagline
