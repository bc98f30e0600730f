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

/// The point in a stream at which a reshard opened or closed a shard.
struct ReshardPoint {
  uint64_t index = 0;  // how many records the stream held before this point, including expired ones
  Instant time;
};

struct Shard {
  HashKey first = 0;
  HashKey last = 0;
  std::vector<uint32_t> parents;
  ReshardPoint opened;
  std::optional<ReshardPoint> closed;
};

/// Maps hash keys to shards. A shard's number is its index in the list, and closed shards keep their numbers. If a
/// change throws Error, the map is unchanged.
class ShardMap {
 public:
  static constexpr uint32_t kMaxOpenShards = 10'000;

  /// Reshards to `count` open shards, with the same ranges as Kinesis would use. It splits and merges the existing
  /// shards, if there are any.
  void divide_evenly(uint32_t count, ReshardPoint at = {});
  /// The second child starts at `key`.
  void split(uint32_t shard, HashKey key, ReshardPoint at);
  void merge(uint32_t shard, uint32_t adjacent, ReshardPoint at);

  [[nodiscard]] const std::vector<Shard>& shards() const { return shards_; }
  /// The numbers of the open shards, in the order of their ranges.
  [[nodiscard]] const std::vector<uint32_t>& open_shards() const { return open_; }
  [[nodiscard]] uint32_t shard_for(HashKey key) const { return *place_of(key); }
  [[nodiscard]] std::vector<uint32_t> children_of(uint32_t shard) const;

  void save(ByteWriter& out) const;
  /// `end` is the stream's current end, used for a map that was saved without its history.
  void restore(ByteReader& in, ReshardPoint end);

 private:
  [[nodiscard]] std::vector<uint32_t>::const_iterator place_of(HashKey key) const;
  [[nodiscard]] bool covers_every_key_once() const;
  Shard& open_shard(uint32_t shard);
  void add(Shard shard);
  void close(uint32_t shard, ReshardPoint at);

  std::vector<Shard> shards_;
  std::vector<uint32_t> open_;
};

}  // namespace lagline
