#include "pipeline/stream/shard_map.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "formats/error.h"
#include "formats/text.h"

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

void save_cut(ByteWriter& out, ReshardPoint cut) {
  out.varint(cut.index);
  out.signed_varint(epoch_nanos(cut.time));
}

ReshardPoint restore_cut(ByteReader& in) { return {in.varint(), in.clock_reading()}; }

}  // namespace

HashKey hash_key_of(std::string_view partition_key) {
  // MD5 only spreads keys here, so it is used even where a FIPS policy forbids it for security.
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

std::optional<HashKey> parse_hash_key(std::string_view text) {
  HashKey key = 0;
  for (const char digit : text) {
    if (!is_digit(digit) || __builtin_mul_overflow(key, 10, &key) || __builtin_add_overflow(key, digit - '0', &key)) {
      return std::nullopt;
    }
  }
  return text.empty() ? std::nullopt : std::optional(key);
}

std::string shard_id(uint32_t shard) { return fmt::format("shardId-{:012}", shard); }

std::optional<uint32_t> parse_shard_id(std::string_view text) {
  const auto shard = static_cast<uint32_t>(parse_integer(text.substr(text.find('-') + 1)).value_or(0));
  return shard_id(shard) == text ? std::optional(shard) : std::nullopt;
}

void ShardMap::divide_evenly(uint32_t count, ReshardPoint at) {
  // 2^128 / count, though 2^128 itself does not fit.
  const HashKey width = kLargestKey / count + (kLargestKey % count == count - 1 ? 1 : 0);
  const bool is_new = shards_.empty();
  for (uint32_t i = 0; i < count; ++i) {
    const HashKey first = i * width;
    const HashKey last = i + 1 == count ? kLargestKey : first + width - 1;
    if (is_new) {
      add({first, last, {}, at});
      continue;
    }
    if (shards_[shard_for(last)].last != last) split(shard_for(last), last + 1, at);
    while (shard_for(first) != shard_for(last)) merge(shard_for(first), *(place_of(first) + 1), at);
  }
}

void ShardMap::split(uint32_t shard, HashKey key, ReshardPoint at) {
  const Shard parent = open_shard(shard);
  if (key <= parent.first || key > parent.last) {
    fail("The new starting hash key must be above {} and at most {}", parent.first, parent.last);
  }
  close(shard, at);
  add({parent.first, key - 1, {shard}, at});
  add({key, parent.last, {shard}, at});
}

void ShardMap::merge(uint32_t shard, uint32_t adjacent, ReshardPoint at) {
  const Shard one = open_shard(shard);
  const Shard other = open_shard(adjacent);
  if (std::abs(place_of(one.first) - place_of(other.first)) != 1) {
    fail("{} and {} are not adjacent", shard_id(shard), shard_id(adjacent));
  }
  close(shard, at);
  close(adjacent, at);
  add({std::min(one.first, other.first), std::max(one.last, other.last), {shard, adjacent}, at});
}

std::vector<uint32_t> ShardMap::children_of(uint32_t shard) const {
  std::vector<uint32_t> children;
  for (uint32_t i = shard + 1; i < shards_.size(); ++i) {
    if (std::ranges::count(shards_[i].parents, shard) > 0) children.push_back(i);
  }
  return children;
}

std::vector<uint32_t>::const_iterator ShardMap::place_of(HashKey key) const {
  return std::partition_point(open_.begin(), open_.end(), [&](uint32_t shard) { return shards_[shard].last < key; });
}

bool ShardMap::covers_every_key_once() const {
  std::optional<HashKey> next = 0;
  for (const uint32_t number : open_) {
    const Shard& shard = shards_[number];
    if (shard.first != next || shard.last < shard.first) return false;
    next = shard.last == kLargestKey ? std::nullopt : std::optional(shard.last + 1);
  }
  return !next;
}

Shard& ShardMap::open_shard(uint32_t shard) {
  if (shards_[shard].closed) fail("{} is closed", shard_id(shard));
  return shards_[shard];
}

void ShardMap::add(Shard shard) {
  if (!shard.closed) open_.insert(place_of(shard.first), static_cast<uint32_t>(shards_.size()));
  shards_.push_back(std::move(shard));
}

void ShardMap::close(uint32_t shard, ReshardPoint at) {
  open_.erase(place_of(shards_[shard].first));
  shards_[shard].closed = at;
}

// The count, each shard's range and whether it is open, and then each shard's history.
void ShardMap::save(ByteWriter& out) const {
  out.varint(shards_.size());
  for (const Shard& shard : shards_) {
    save_key(out, shard.first);
    save_key(out, shard.last);
    out.varint(shard.closed ? 0 : 1);
  }
  for (const Shard& shard : shards_) {
    out.varint(shard.parents.size());
    for (const uint32_t parent : shard.parents) out.varint(parent);
    save_cut(out, shard.opened);
    if (shard.closed) save_cut(out, *shard.closed);
  }
}

void ShardMap::restore(ByteReader& in, ReshardPoint end) {
  for (size_t left = in.count(); left > 0; --left) {
    Shard shard{restore_key(in), restore_key(in)};
    if (in.varint() == 0) shard.closed = end;
    add(std::move(shard));
  }
  if (!covers_every_key_once()) ByteReader::malformed();
  if (in.at_end()) return;
  for (Shard& shard : shards_) {
    shard.parents.resize(in.count());
    for (uint32_t& parent : shard.parents) {
      parent = static_cast<uint32_t>(in.varint());
      if (parent >= &shard - shards_.data()) ByteReader::malformed();
    }
    shard.opened = restore_cut(in);
    if (shard.closed) shard.closed = restore_cut(in);
  }
}

}  // namespace lagline
