#pragma once

// A fragment is the part of one batch that has one chunk key. It is a frame, also in memory:
//
//   payload = a part for the head (see storage/parts.h), block (see formats/block.h)
//   head    = origin of the records' ids (8), key, tag, and as zigzag varints: the time of entry (ns), that less
//             the records' earliest waiting_since, and the weight
//   key     = varint size, XXH3 of the settings that cut it plus its ChunkOrigin (8), then as ChunkKeys::encode()
//   writes
//
// Each record's context ends with the serial of its id less the one before, as a zigzag varint.
//
// A start reads only the heads. The records are stored as they came and encoded only when sent, so any later config can
// send them.

#include <functional>
#include <memory>

#include "pipeline/batch.h"
#include "pipeline/buffer/options.h"
#include "pipeline/buffer/record_id.h"
#include "pipeline/storage/frame.h"

namespace lagline {

/// Where records have entered a buffer from. It is part of their key, so replayed records have chunks of their own,
/// whose fate `lagline replay` can report.
enum class ChunkOrigin : uint8_t { Source, SetAside, OtherBuffer };

struct FragmentHeader {
  std::string key;
  Instant entered;
  uint64_t weight = 0;       // the bytes that count towards the limits
  Instant earliest_waiting;  // of its records' trails

  /// The records need not follow. Throws Error.
  static FragmentHeader read(std::string_view payload, PayloadLayout layout);
};

/// A fragment that waits in a buffer.
struct ChunkFragment {
  uint64_t offset = 0;  // of its frame in the log
  uint32_t frame_size = 0;
  uint32_t records = 0;
  uint64_t weight = 0;
  std::shared_ptr<Frame> in_memory;  // in place of an offset
  Instant entered;
  Instant earliest_waiting;

  void take_figures_of(const FragmentHeader& head) {
    weight = head.weight;
    entered = head.entered;
    earliest_waiting = head.earliest_waiting;
  }
};

/// Adds a fragment's tag and records to the empty `batch`, as views of its payload, and returns their ids. Throws
/// Error.
std::vector<RecordId> unpack_fragment(std::string_view payload, PayloadLayout layout, uint64_t offset, Batch& batch);

/// Divides batches into fragments, each of which fits a chunk. Any thread may use it.
class FragmentBuilder {
 public:
  using Taker = std::function<void(FragmentHeader head, Frame fragment)>;

  explicit FragmentBuilder(const BufferOptions& options);

  /// `ids` are the records', and share their origin. Fragments that stay in memory are not compressed.
  void cut(const Batch& batch, std::span<const RecordId> ids, Instant entered, bool in_memory, ChunkOrigin origin,
           const Taker& take) const;

  /// Nothing if the key was made under other settings.
  [[nodiscard]] std::optional<ChunkKey> decode(std::string_view key) const;
  [[nodiscard]] std::optional<ChunkOrigin> origin_of(std::string_view key) const;

 private:
  struct Group {
    std::span<const Record> records;
    std::span<const RecordId> ids;
  };

  void cut_group(const std::string& tag, Group group, FragmentHeader head, bool in_memory, const Taker& take) const;
  [[nodiscard]] std::optional<Frame> encode(const std::string& tag, Group& group, FragmentHeader& head,
                                            bool in_memory) const;

  const BufferOptions& options_;
  uint64_t largest_fragment_;
  uint64_t settings_;
};

}  // namespace lagline
