#pragma once

// A buffer on disk is the log root_dir/buffers/NAME, with one fragment in each frame (see chunk_fragment.h), and a
// cursor in the journal that says which of the frames still wait:
//
//   buffer/NAME         the horizon: a log offset and the count of records before it. Every frame past it waits.
//   buffer/NAME/NUMBER  a chunk: XXH3 of its key (8), first offset, end offset, records, whether it is staged (1),
//                       and the rest is its output's note. A frame before the horizon waits if it has the key of such
//                       a chunk and lies in its range.
//
// Numbers without a size are varints. Taking records in only appends frames, in their source's commit. The cursor is
// written when a chunk leaves or gets a note, and then just what has changed. A segment goes once none of its frames
// waits.

#include "pipeline/buffer/chunk_index.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// The caller's lock covers all but append(), report_damage(), release() and Reader, which any thread may use.
class BufferLog {
 public:
  static constexpr std::string_view kStateSpace = "buffer";

  /// Reads fragments back, on one thread.
  class Reader {
   public:
    explicit Reader(const BufferLog& log) : log_(*log.log_) {}

    struct Contents {
      std::vector<RecordId> ids;  // none if the fragment is damaged
      Instant entered;
      std::vector<Damage> damage;

      [[nodiscard]] uint32_t intact() const { return static_cast<uint32_t>(ids.size()); }
    };
    /// Adds the fragment's tag and records to the empty `batch`.
    Contents read(const ChunkFragment& fragment, Batch& batch);

   private:
    const SegmentedLog& log_;
    std::optional<FrameScanner> scanner_;
    uint64_t segment_start_ = 0;
  };

  /// A state's name, made fit to be a folder's.
  static std::string folder_name(std::string_view state_name);
  /// How many records wait in each stored buffer that is not open; nothing where the journal cannot say.
  static std::map<std::string, std::optional<uint64_t>> count_unopened(const Store& store);
  /// Deletes a buffer that is not open. Throws Error.
  static void remove(Store& store, const std::string& name);

  /// A buffer's entries in the journal, which change whenever a chunk leaves.
  static Entries cursor_of(const Store& store, const std::string& name);

  struct Inspection {
    uint64_t intact = 0;
    uint64_t lost = 0;
    std::vector<Damage> damage;
  };
  /// Reads all that waits in each stored buffer, by name. `store` must be a snapshot.
  static std::map<std::string, Inspection> inspect_all(Store& store);

  BufferLog(Store& store, const std::string& name, ByteSize total_limit);

  /// Fills `index` with what waits, and returns how many more records should have been there. `cursor` must be
  /// submitted before any later change.
  uint64_t load(ChunkIndex& index, Instant now, std::vector<Damage>& damage, Transaction& cursor);

  /// Deletes it. Nothing may use it afterwards. Throws Error.
  void remove() { remove(store_, name_, *log_); }

  [[nodiscard]] const SegmentedLog& log() const { return *log_; }
  /// Keeps a copy of the damaged bytes, and counts the records that are `lost` as dropped by `output`.
  void report_damage(std::span<const Damage> damage, uint64_t lost, Reporter& output) const;

  void append(Frame fragment, Transaction& transaction) const;
  /// Gives a fragment its offset and size, once it is committed. Calls come in the order of the frames.
  void place(ChunkFragment& fragment);
  /// Lets the fragments' segments go once `transaction` is committed.
  void release(std::span<const ChunkFragment> fragments, Transaction& transaction);

  /// Says that the fragments have arrived whatever becomes of any commit. Their segments then go even if none succeeds,
  /// which is the only way out when the buffer itself has filled the disk.
  void note_sent(std::span<const ChunkFragment> fragments);

  /// Brings the cursor up to date. Transactions must be submitted in the order of these calls.
  void save(ChunkIndex& index, Transaction& transaction) const;
  /// Follows save() in the same transaction.
  void forget(const IndexedChunk& chunk, Transaction& transaction);
  /// Takes fragments out of a taken chunk without counting them, and the chunk too if it has no others.
  void remove_first_fragments(ChunkIndex& index, IndexedChunk& chunk, size_t count, Transaction& transaction);

 private:
  using Visitor = std::function<void(const FragmentHeader&, const ChunkFragment&)>;

  struct Waiting;

  static void remove(Store& store, const std::string& name, SegmentedLog& log);
  [[nodiscard]] Waiting find_waiting(std::vector<Damage>& damage) const;
  [[nodiscard]] Inspection inspect() const;
  void scan(uint64_t from, std::vector<Damage>& damage, const Visitor& visit) const;
  void hold(uint64_t offset);
  [[nodiscard]] std::string key_of(uint64_t chunk_number) const;

  Store& store_;
  const std::string name_;
  const std::string key_;
  SegmentedLog* log_;
  ReaderOffset reader_offset_ = log_->reader_offsets().add(0);
  LogPosition horizon_;

  std::mutex held_mutex_;
  std::map<uint64_t, bool> held_;  // the frames that a restart would look for, by offset, and whether each is sent
};

}  // namespace lagline
