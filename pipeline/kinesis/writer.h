#pragma once

#include "pipeline/buffer/chunk.h"
#include "pipeline/kinesis/client.h"

namespace lagline::kinesis {

/// Puts one chunk's records, as few calls as the limits allow. Only the entries that fail are sent again: for as long
/// as it takes if they are throttled, and a few times otherwise. Its methods throw as BufferedOutput::send() does.
class Writer {
 public:
  struct Limits {
    size_t records = 500;
    size_t bytes = 5 << 20;
    size_t record_bytes = 1 << 20;
  };

  Writer(const Client& client, std::string stream, Limits limits, Chunk& chunk, Reporter& reporter)
      : client_(client), stream_(std::move(stream)), limits_(limits), chunk_(chunk), reporter_(reporter) {}

  /// Without a key, the record goes to any shard.
  void add(std::string_view data, std::string_view key);
  void finish();

 private:
  struct Entry {
    std::string data;  // as base64
    std::string key;
  };

  void flush();
  /// Leaves the entries that failed, and returns an error of theirs: one that is no throttling, if there is any.
  std::optional<ServiceError> put();

  const Client& client_;
  const std::string stream_;
  const Limits limits_;
  Chunk& chunk_;
  Reporter& reporter_;
  std::vector<Entry> entries_;
  size_t bytes_ = 0;
  uint64_t added_ = 0;
  uint64_t too_large_ = 0;
};

}  // namespace lagline::kinesis
