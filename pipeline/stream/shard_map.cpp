#include "pipeline/stream/shard_map.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "formats/error.h"

namespace lagline {
namespace {

constexpr HashKey kLargestKey = ~HashKey{0};

void save_key(ByteWriter& out, HashKey key) {
  out.varint(static_cast<uint64_t>(key >> 64));
  out.varint(static_cast<uint64_t>(key));
}

HashKey restore_key(ByteReader& in) {
  const HashKey high = in.varint();
  return high << 64 | in.varint();
}

}  // namespace

HashKey hash_key_of(std::string_view partition_key) {
  // MD5 only spreads keys here, so it is taken also where a FIPS policy bars it for security.
  static const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> md5(EVP_MD_fetch(nullptr, "MD5", "-fips"), EVP_MD_free);
  thread_local const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<unsigned char, 16> digest{};
  if (EVP_DigestInit_ex2(context.get(), md5.get(), nullptr) != 1 ||
      EVP_DigestUpdate(context.get(), partition_key.data(), partition_key.size()) != 1 ||
      EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) != 1) {
    fail("OpenSSL offers no MD5, which partition keys need");
  }
  HashKey key = 0;
  for (const unsigned char byte : digest) key = key << 8 | byte;
  return key;
}

std::string to_decimal(HashKey key) { return fmt::format("{}", key); }

std::string shard_id(uint32_t shard) { return fmt::format("shardId-{:012}", shard); }

void ShardMap::divide_evenly(uint32_t count) {
  for (Shard& shard : shards_) shard.open = false;
  // 2^128 / count, though 2^128 itself does not fit.
  const HashKey width = kLargestKey / count + (kLargestKey % count == count - 1 ? 1 : 0);
  for (uint32_t i = 0; i < count; ++i)
    shards_.push_back({i * width, i + 1 == count ? kLargestKey : (i + 1) * width - 1});
  index_open_shards();
}

uint32_t ShardMap::shard_for(HashKey key) const {
  return *std::partition_point(open_.begin(), open_.end(), [&](uint32_t shard) { return shards_[shard].last < key; });
}

void ShardMap::save(ByteWriter& out) const {
  out.varint(shards_.size());
  for (const Shard& shard : shards_) {
    save_key(out, shard.first);
    save_key(out, shard.last);
    out.varint(shard.open ? 1 : 0);
  }
}

void ShardMap::restore(ByteReader& in) {
  shards_.resize(in.count());
  for (Shard& shard : shards_) shard = {restore_key(in), restore_key(in), in.varint() != 0};
  index_open_shards();
}

void ShardMap::index_open_shards() {
  open_.clear();
  for (uint32_t i = 0; i < shards_.size(); ++i) {
    if (shards_[i].open) open_.push_back(i);
  }
  std::sort(open_.begin(), open_.end(), [&](uint32_t a, uint32_t b) { return shards_[a].first < shards_[b].first; });
}

}  // namespace lagline
