#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/bytes.h"

namespace lagline {

__extension__ using HashKey = unsigned __int128;

/// Kinesis's hash of a partition key: its MD5, read as a big-endian number.
HashKey hash_key_of(std::string_view partition_key);
std::string to_decimal(HashKey key);

/// shardId-000000000002, for example.
std::string shard_id(uint32_t shard);

struct Shard {
  HashKey first = 0;
  HashKey last = 0;
  bool open = true;
};

/// Which shard takes which hash keys. A shard's number is its place in the list; closed ones keep theirs.
class ShardMap {
 public:
  /// Closes the open shards, and opens `count` new ones with the ranges that Kinesis would give them.
  void divide_evenly(uint32_t count);

  [[nodiscard]] const std::vector<Shard>& shards() const { return shards_; }
  /// The numbers of the open shards, in the order of their ranges.
  [[nodiscard]] const std::vector<uint32_t>& open_shards() const { return open_; }
  [[nodiscard]] uint32_t shard_for(HashKey key) const;

  void save(ByteWriter& out) const;
  void restore(ByteReader& in);

 private:
  void index_open_shards();

  std::vector<Shard> shards_;
  std::vector<uint32_t> open_;
};

}  // namespace lagline
