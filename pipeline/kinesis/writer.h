#pragma once

#include "pipeline/aws/client.h"
#include "pipeline/buffer/chunk.h"

namespace lagline::kinesis {

/// Puts one chunk's records into a stream of Kinesis or Firehose, in as few calls as the limits allow. Only the entries
/// that fail are sent again. Its methods throw as BufferedOutput::send() does.
class Writer {
 public:
  struct Limits {
    size_t records = 500;
    size_t bytes = 5 << 20;
    size_t record_bytes = 10 << 20;  // a stream may allow less, and then refuses the record itself
  };

  Writer(const aws::Client& client, std::string stream, Limits limits, Chunk& chunk, Reporter& reporter)
      : client_(client), stream_(std::move(stream)), limits_(limits), chunk_(chunk), reporter_(reporter) {}

  /// Adds an entry that stands for the chunk's next `records`. Without a key, it goes to any shard.
  void add(std::string_view data, std::string_view key, uint64_t records = 1);
  /// The partition key that the next entry gets, if it is added with `key`.
  [[nodiscard]] std::string next_key(std::string_view key) const;
  /// Returns how many records Kinesis took.
  uint64_t finish();

 private:
  struct Entry {
    std::string data;  // as base64
    std::string key;
    uint64_t first = 0;  // the place of its first record
    uint64_t records = 0;
  };

  [[nodiscard]] bool is_firehose() const { return client_.service().name == aws::kFirehose.name; }
  void refuse(const Entry& entry, std::string_view why);
  void flush();
  void find_invalid(const std::string& why);
  [[nodiscard]] bool is_stream_working() const { return delivered_ > 0 || chunk_.were_others_accepted(); }
  /// Sends the entries, and returns the result of each.
  std::span<const Value> call(Arena& arena);
  /// Keeps the entries that failed, and returns one of their errors, preferring one that is not throttling.
  std::optional<aws::ServiceError> put();

  const aws::Client& client_;
  const std::string stream_;
  const Limits limits_;
  Chunk& chunk_;
  Reporter& reporter_;
  std::vector<Entry> entries_;
  std::vector<std::pair<Entry, std::string>> invalid_;  // without their data, and why
  size_t bytes_ = 0;
  uint64_t added_ = 0;
  uint64_t delivered_ = 0;
};

}  // namespace lagline::kinesis
