#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/bytes.h"
#include "formats/instant.h"

namespace lagline {

__extension__ using HashKey = unsigned __int128;

/// Kinesis's hash of a partition key: its MD5, read as a big-endian number.
HashKey hash_key_of(std::string_view partition_key);
std::string to_decimal(HashKey key);
/// Nothing unless `text` is a number below 2^128.
std::optional<HashKey> parse_hash_key(std::string_view text);

/// shardId-000000000002, for example.
std::string shard_id(uint32_t shard);
std::optional<uint32_t> parse_shard_id(std::string_view text);

/// A point in a stream's life at which shards open and close.
struct Cut {
  uint64_t index = 0;  // how many records the stream had taken
  Instant time;
};

struct Shard {
  HashKey first = 0;
  HashKey last = 0;
  std::vector<uint32_t> parents;
  Cut opened;
  std::optional<Cut> closed;
};

/// Which shard takes which hash keys. A shard's number is its place in the list; closed ones keep theirs. What changes
/// it throws Error, and then has changed nothing.
class ShardMap {
 public:
  static constexpr uint32_t kMostOpenShards = 10'000;

  /// Makes the open shards `count` with the ranges that Kinesis would give them: by splits and merges, unless there are
  /// none yet.
  void divide_evenly(uint32_t count, Cut at = {});
  /// The second child starts at `key`.
  void split(uint32_t shard, HashKey key, Cut at);
  void merge(uint32_t shard, uint32_t adjacent, Cut at);

  [[nodiscard]] const std::vector<Shard>& shards() const { return shards_; }
  /// The numbers of the open shards, in the order of their ranges.
  [[nodiscard]] const std::vector<uint32_t>& open_shards() const { return open_; }
  [[nodiscard]] uint32_t shard_for(HashKey key) const { return *place_of(key); }
  [[nodiscard]] std::vector<uint32_t> children_of(uint32_t shard) const;

  void save(ByteWriter& out) const;
  /// `end` is where the stream stands, for a map that was saved without its history.
  void restore(ByteReader& in, Cut end);

 private:
  [[nodiscard]] std::vector<uint32_t>::const_iterator place_of(HashKey key) const;
  [[nodiscard]] bool covers_every_key_once() const;
  Shard& open_shard(uint32_t shard);
  void add(Shard shard);
  void close(uint32_t shard, Cut at);

  std::vector<Shard> shards_;
  std::vector<uint32_t> open_;
};

}  // namespace lagline
