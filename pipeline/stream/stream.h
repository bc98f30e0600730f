#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/packed.h"
#include "pipeline/batch.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/plugin/schema.h"
#include "pipeline/stream/shard_map.h"

namespace lagline {

class Store;
class Waker;

/// Asked several times a second by whatever waits for a remote service, which gives up once it is true.
using Cancelled = std::function<bool()>;

struct StreamRecord {
  Value data;       // an object; or text, if it came from outside as bytes
  Instant time;     // the event's
  Instant arrival;  // when the stream stored it
  std::string_view tag;
  std::string_view partition_key;  // empty if it has none
  uint32_t shard = 0;
  uint64_t index = 0;         // rises within a shard; see Stream::sequence_number()
  std::string_view packed;    // all of the data, where `data` may have only the fields asked for
  std::string_view sequence;  // its sequence number, where `index` cannot give it
};

struct ShardLag {
  uint32_t shard;
  Duration behind;
};

/// Reads a stream on one thread: each shard in its order, and to its end before any of its children.
class StreamReader {
 public:
  virtual ~StreamReader() = default;

  /// Appends some records of one tag, whose bytes lie in `arena`, without waiting. False if there are none now.
  virtual bool read(Arena& arena, std::vector<StreamRecord>& records) = 0;
  /// For --once, after a read() that gave nothing: waits until the next one may give something, and returns false if
  /// the stream holds no more. Throws Error if that cannot be found out.
  virtual bool await_more(const Cancelled& /*cancelled*/) { return false; }
  /// Bytes from which another reader can carry on.
  [[nodiscard]] virtual std::string position() const = 0;
  /// Stops reading, and using the request's waker, after seeing the last acknowledgement through.
  virtual void close() {}

  // Any thread may call these.

  /// Nothing before this position() is needed again. A stream that keeps positions stores it under the consumer's name.
  virtual void acknowledge(const std::string& /*position*/) {}
  /// For each shard that it reads, the age of the oldest record not yet read; 0 if there is none.
  [[nodiscard]] virtual std::vector<ShardLag> lag(Instant now) const = 0;
  /// How many records it is known not to have read.
  [[nodiscard]] virtual uint64_t unread() const = 0;
  /// If it cannot read: `why`, and `since` when.
  [[nodiscard]] virtual std::optional<Backlog> fault() const { return std::nullopt; }
};

struct ReadRequest {
  std::string consumer;
  /// Where to carry on. Without it, reading starts with the first record that arrived at `start` or later; with
  /// Instant::max(), after all that is there.
  std::optional<std::string> position;
  Instant start = Instant::min();
  FieldSelection fields = FieldSelection::all();
  /// Woken when there is more to read.
  const Waker* waker = nullptr;
  /// Told of records that were gone before they could be read.
  Reporter* reporter = nullptr;
  bool measures_hops = false;
};

/// The plugin in a <stream> section: what queries read. Outputs append to an EmbeddedStream, and send to a
/// RemoteStream.
class Stream : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Stream;

  /// How a consumer comes back after a stop.
  enum class Resuming {
    Exactly,     // from its own position, and meeting the records in the same order again
    ByPosition,  // from its own position, but with the shards mixed in another way
    ByGroup,     // from what it, or another daemon's consumer of its name, has acknowledged
  };

  [[nodiscard]] virtual const std::string& name() const = 0;
  /// What positions are stored under. It differs between streams in which they mean different things.
  [[nodiscard]] virtual std::string identity() const { return name(); }
  [[nodiscard]] virtual Resuming resuming() const = 0;

  /// Called once, before any of the following.
  virtual void open(Store& /*store*/) {}

  [[nodiscard]] virtual std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) = 0;
  [[nodiscard]] virtual std::string sequence_number(uint32_t /*shard*/, uint64_t index) const {
    return std::to_string(index);
  }
  [[nodiscard]] std::string sequence_number_of(const StreamRecord& record) const {
    return record.sequence.empty() ? sequence_number(record.shard, record.index) : std::string(record.sequence);
  }
};

class Chunk;

/// A stream that another service keeps. Records reach it as JSON, through a buffer, at least once.
class RemoteStream : public Stream {
 public:
  /// As BufferedOutput::send(). Records with the same value at `partition_key` go to one shard.
  virtual void send(Chunk& chunk, const FieldPath* partition_key, const std::function<void(Batch&)>& prepare) = 0;
};

}  // namespace lagline
