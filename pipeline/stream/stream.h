#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/packed.h"
#include "pipeline/batch.h"
#include "pipeline/plugin/schema.h"
#include "pipeline/storage/transaction.h"
#include "pipeline/stream/shard_map.h"

namespace lagline {

class Store;
class Waker;

struct StreamRecord {
  Value data;
  Instant time;     // the event's
  Instant arrival;  // when the stream stored it
  std::string_view tag;
  std::string_view partition_key;  // empty if it has none
  uint32_t shard = 0;
  uint64_t index = 0;       // rises within a shard; see Stream::sequence_number()
  std::string_view packed;  // all of the data, where `data` may have only the fields asked for
};

struct ShardLag {
  uint32_t shard;
  Duration behind;
};

/// Reads every shard of a stream, each in its order, on one thread.
class StreamReader {
 public:
  virtual ~StreamReader() = default;

  /// Appends some records of one tag, whose bytes lie in `arena`, without waiting. False if there are none now.
  virtual bool read(Arena& arena, std::vector<StreamRecord>& records) = 0;
  /// Bytes from which another reader can carry on.
  [[nodiscard]] virtual std::string position() const = 0;
  /// For each open shard, the age of the oldest record not yet read; 0 if there is none. Any thread may call it.
  [[nodiscard]] virtual std::vector<ShardLag> lag(Instant now) const = 0;
  /// How many records it has not read. Any thread may call it.
  [[nodiscard]] virtual uint64_t unread() const = 0;
};

struct ReadRequest {
  /// Where to carry on. Without it, reading starts with the first record that arrived at `start` or later.
  std::optional<std::string> position;
  Instant start = Instant::min();
  FieldSelection fields = FieldSelection::all();
  /// Woken when there is more to read.
  const Waker* waker = nullptr;
  /// Told of records that were gone before they could be read.
  Reporter* reporter = nullptr;
};

/// The plugin in a <stream> section: what outputs append to and queries read.
class Stream : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Stream;

  [[nodiscard]] virtual const std::string& name() const = 0;

  /// Called once, before any of the following.
  virtual void open(Store& store) = 0;

  /// Adds the batch to `transaction`, as Output::write() does. Records with the same value at `partition_key` go to
  /// one shard; those without one spread evenly.
  virtual void append(const Batch& batch, const FieldPath* partition_key, Transaction& transaction) = 0;

  [[nodiscard]] virtual std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) = 0;
  [[nodiscard]] virtual std::string sequence_number(uint32_t shard, uint64_t index) const = 0;
};

}  // namespace lagline
