#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/field_selection.h"
#include "pipeline/batch.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/schema/schema.h"
#include "pipeline/stream/shard_map.h"

namespace lagline {

class BoundedQueue;
class Broadcast;
class LazyBlock;
class Store;
class Waker;

/// Polled several times a second while waiting for a remote service. The wait ends when it returns true.
using Cancelled = std::function<bool()>;

struct StreamRecord {
  Value data;       // an object; or text, if it came from outside as bytes
  Instant time;     // the event time
  Instant arrival;  // when the stream stored it
  std::string_view tag;
  std::string_view partition_key;  // empty if it has none
  uint32_t shard = 0;
  uint64_t index = 0;          // rises within a shard; see Stream::sequence_number()
  LazyBlock* block = nullptr;  // set if `data` may have only the fields that were asked for
  std::string_view sequence;   // its sequence number, where `index` cannot give it

  // As in Record. A remote stream keeps none of them.
  const Value* metadata = nullptr;
  const Trail* trail = nullptr;
  bool time_is_estimated = false;
  uint32_t stored_size = 0;  // roughly, before compression; 0 in a remote stream

  /// `data` with all its fields. It is slow, and meant for messages.
  [[nodiscard]] Value whole_data() const;
};

struct ShardLag {
  uint32_t shard;
  Duration behind;
};

/// Reads a stream on one thread: each shard in its order, and to its end before any of its children.
class StreamReader {
 public:
  virtual ~StreamReader() = default;

  /// Appends some records of one tag, whose bytes are stored in `arena`, without waiting. False if there are none now.
  virtual bool read(Arena& arena, std::vector<StreamRecord>& records) = 0;
  /// For --once, after a read() that returned nothing: waits until the next read() may return records. Returns false if
  /// the stream has no more. Throws Error if it cannot tell.
  virtual bool await_more(const Cancelled& /*cancelled*/) { return false; }
  /// An encoded position from which another reader can resume.
  [[nodiscard]] virtual std::string position() const = 0;
  /// Whether a reader at `position` has read this record. A stream that resumes by group need not know.
  [[nodiscard]] virtual bool precedes(const StreamRecord& /*record*/, std::string_view /*position*/) const {
    return false;
  }
  /// Whether every record before `position` has been read.
  [[nodiscard]] virtual bool has_reached(std::string_view /*position*/) const { return true; }
  /// Completes the last acknowledgement, then stops reading and stops using the request's waker.
  virtual void close() {}

  // Any thread may call these.

  /// Declares that the records before this position() are no longer needed. An embedded stream may then remove them. A
  /// stream that stores positions saves this one under the consumer's name.
  virtual void acknowledge(const std::string& /*position*/) {}
  /// For each shard that it reads, the age of the oldest record not yet read; 0 if there is none.
  [[nodiscard]] virtual std::vector<ShardLag> lag(Instant now) const = 0;
  /// The number of records known to be unread.
  [[nodiscard]] virtual uint64_t unread() const = 0;
  /// If reading is failing, returns the reason in `why` and the start of the failure in `since`.
  [[nodiscard]] virtual std::optional<Backlog> fault() const { return std::nullopt; }
};

struct ReadRequest {
  std::string consumer;
  /// Where to resume. Without it, reading starts with the first record that arrived at `start` or later; with
  /// Instant::max(), after all that is there.
  std::optional<std::string> position;
  Instant start = Instant::min();
  FieldSelection fields = FieldSelection::all();
  /// Woken when there is more to read.
  const Waker* waker = nullptr;
  /// Gets a report of records that were removed before they could be read.
  Reporter* reporter = nullptr;
  bool measures_hops = false;
  /// A TransactionalWriter commits its position, in place of acknowledge().
  bool is_transactional = false;
};

/// The plugin in a <stream> section: what queries read. Outputs append to an EmbeddedStream, and send
/// to a RemoteStream.
class Stream : public Plugin {
 public:
  static constexpr PluginKind kKind = PluginKind::Stream;

  /// How a consumer resumes after a restart.
  enum class Resuming {
    Exactly,     // from its own position, and with the records in the same order as before
    ByPosition,  // from its own position, but with the shards interleaved differently
    ByGroup,     // from what it, or another daemon's consumer of its name, has acknowledged
  };

  [[nodiscard]] virtual const std::string& name() const = 0;
  /// The name that positions are stored under. Streams whose positions are not compatible have different identities.
  [[nodiscard]] virtual std::string identity() const { return name(); }
  [[nodiscard]] virtual Resuming resuming() const = 0;

  /// Called once, before any of the following.
  virtual void open(Store& /*store*/) {}
  /// The queue in which writers wait for disk space, if the stream is stored under root_dir.
  [[nodiscard]] virtual BoundedQueue* queue() { return nullptr; }

  [[nodiscard]] virtual std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) = 0;
  /// Connects the daemons that read as the request's consumer. Null if the stream has no way to.
  [[nodiscard]] virtual std::unique_ptr<Broadcast> open_broadcast(const ReadRequest& request);
  [[nodiscard]] virtual std::string sequence_number(uint32_t /*shard*/, uint64_t index) const {
    return std::to_string(index);
  }
  [[nodiscard]] std::string sequence_number_of(const StreamRecord& record) const {
    return record.sequence.empty() ? sequence_number(record.shard, record.index) : std::string(record.sequence);
  }
};

class Chunk;

/// A stream stored by another service. Records are sent to it as JSON, through a buffer, at least once.
class RemoteStream : public Stream {
 public:
  /// As BufferedOutput::send(). Records with the same value at `partition_key` go to one shard.
  virtual void send(Chunk& chunk, const FieldPath* partition_key, const std::function<void(Batch&)>& prepare) = 0;
};

}  // namespace lagline
