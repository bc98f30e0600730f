#include "pipeline/stream/embedded_stream.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/storage/store.h"

namespace lagline {
namespace {

// The journal entry is: creation time (ms), the shard map, and then the fields of SavedConfig.
constexpr std::string_view kKeyPrefix = "stream/";

/// The config's values when the entry was written. The config overrides changes by API clients only when it changes.
struct SavedConfig {
  bool made_by_config = true;
  uint64_t configured_shards = 0;
  Duration configured_retention{0};
  Duration retention{0};
};

struct Entry {
  int64_t created_millis = 0;
  ShardMap map;
  SavedConfig origin;

  static Entry decode(std::string_view bytes, ReshardPoint end) {
    ByteReader in(bytes);
    Entry entry{in.signed_varint()};
    entry.map.restore(in, end);
    if (!in.at_end()) {
      entry.origin = {in.varint() != 0, in.varint(), Duration(in.signed_varint()), Duration(in.signed_varint())};
    }
    return entry;
  }
};

std::string_view key_text(const Value* value, std::string& scratch) {
  if (value == nullptr) return {};
  if (value->is_text()) return value->as_text();
  scratch.clear();
  append_text(scratch, *value);
  return scratch;
}

uint32_t choose_shard(const ShardMap& map, std::string_view key, uint64_t& turn) {
  const std::vector<uint32_t>& open = map.open_shards();
  if (!key.empty() && open.size() > 1) return map.shard_for(hash_key_of(key));
  // A division is slow, so most turns do without.
  if (turn >= open.size()) turn = turn == open.size() ? 0 : turn % open.size();
  return open[turn++];
}

}  // namespace

bool EmbeddedStream::is_valid_name(std::string_view name) {
  // The name is used as a folder name.
  const auto allowed = [](char c) { return is_word_char(c) || c == '-' || c == '.'; };
  return !name.empty() && name.size() <= 128 && std::ranges::all_of(name, allowed) && name != "." && name != "..";
}

void EmbeddedStream::define(Settings settings, const Clock& clock, Reporter& reporter) {
  settings_ = std::move(settings);
  clock_ = &clock;
  reporter_ = &reporter;
}

std::string EmbeddedStream::key() const { return std::string(kKeyPrefix) + name(); }

void EmbeddedStream::open(Store& store) {
  // Until its own retention is known, none may be applied.
  log_ = &store.open_log("streams/" + name(),
                         {Duration::max(), settings_.retention.bytes, settings_.retention.expires_unread});
  space_.emplace(store, *log_, reporter_->id());
  load(store);
  shard_ends_.resize(routing_->shards().size(), log_->end().position.index);
}

void EmbeddedStream::load(Store& store) {
  const ReshardPoint now{log_->end().position.index, clock_->now()};
  const std::optional<std::string> saved = store.get(key());
  Entry entry = saved ? Entry::decode(*saved, now) : Entry{std::max<int64_t>(0, epoch_millis(now.time))};
  created_millis_ = entry.created_millis;
  made_by_config_ = saved ? entry.origin.made_by_config : settings_.is_in_config;
  if (saved && !settings_.is_in_config) {
    // Keep the old values, so that they do not count as changed if the stream is added to the config again.
    settings_.retention.age = entry.origin.configured_retention;
    if (entry.origin.configured_shards > 0) settings_.shards = entry.origin.configured_shards;
  }
  const bool keeps_retention = saved && entry.origin.configured_retention == settings_.retention.age;
  log_->set_retention(keeps_retention ? entry.origin.retention : settings_.retention.age);

  const bool may_write = store.access() == Store::Access::Exclusive;
  const size_t count = entry.map.open_shards().size();
  const uint32_t wanted = settings_.shards.value_or(1);
  if (!saved) {
    entry.map.divide_evenly(wanted, {0, now.time});
  } else if (may_write && settings_.shards && wanted != entry.origin.configured_shards && wanted != count) {
    reporter_->log(LogLevel::Info, "resharding from {} to {} shards", count, wanted);
    entry.map.divide_evenly(wanted, now);
  }
  routing_ = committed_ = std::make_shared<const ShardMap>(std::move(entry.map));
  if (!may_write) return;
  Transaction transaction;
  save(*routing_, transaction);
  store.submit(std::move(transaction));
}

void EmbeddedStream::save(const ShardMap& map, Transaction& transaction) const {
  ByteWriter out;
  out.signed_varint(created_millis_);
  map.save(out);
  out.varint(made_by_config_ ? 1 : 0);
  out.varint(settings_.shards.value_or(0));
  out.signed_varint(settings_.retention.age.count());
  out.signed_varint(log_->retention().count());
  transaction.put(key(), out.str());
}

void EmbeddedStream::append(const Batch& batch, const FieldPath* partition_key, Transaction& transaction) {
  if (batch.records.empty()) return;
  const std::shared_ptr<const ShardMap> map = routing();
  std::vector<bool> touched(map->shards().size());
  uint64_t turn = spread_.fetch_add(batch.records.size());
  std::string scratch;
  StreamFrameWriter frame(batch.records);
  for (const Record& record : batch.records) {
    const std::string_view key = key_text(partition_key != nullptr ? partition_key->find(record) : nullptr, scratch);
    const uint32_t shard = choose_shard(*map, key, turn);
    touched[shard] = true;
    frame.add(record.object(), record, shard, key);
  }
  Encoded encoded{frame.finish(batch.tag), map, std::move(touched)};
  transaction.need_room(*space_, encoded.frame.size());
  add(std::move(encoded), transaction, {});
}

void EmbeddedStream::put(std::span<const Put> records, Transaction& transaction,
                         std::function<void(uint64_t)> on_stored) {
  const std::shared_ptr<const ShardMap> map = routing();
  std::vector<bool> touched(map->shards().size());
  const StreamRecord untimed{.time = clock_->now(), .time_is_estimated = true};
  StreamFrameWriter frame(std::span(&untimed, 1));
  for (const Put& record : records) {
    const uint32_t shard = map->shard_for(record.hash);
    touched[shard] = true;
    frame.add(Value::text(record.data), untimed, shard, record.key);
  }
  add({frame.finish(name()), map, std::move(touched)}, transaction, std::move(on_stored));
}

void EmbeddedStream::add(Encoded encoded, Transaction& transaction, std::function<void(uint64_t)> on_stored) {
  const uint32_t count = encoded.frame.count();
  const size_t bytes = encoded.frame.size();
  const auto take_turn = [this, count, on_stored = std::move(on_stored),
                          held = std::make_shared<Encoded>(std::move(encoded))](uint64_t index, Transaction& own) {
    reporter_->count_in(count);
    if (held->map != routing()) encode_again(*held);
    own.append(*log_, std::move(held->frame));
    own.after_commit([this, count, on_stored, index] {
      reporter_->count_out(count);
      if (on_stored) on_stored(index);
    });
    const std::lock_guard lock(mutex_);
    for (size_t shard = 0; shard < held->touched.size(); ++shard) {
      if (held->touched[shard]) shard_ends_[shard] = index + count;
    }
  };
  transaction.run_in_commit_order(*log_, take_turn, bytes);
}

void EmbeddedStream::encode_again(Encoded& encoded) {
  Arena arena;
  std::vector<StreamRecord> records;
  decode_stream_frame({{.count = encoded.frame.count()}, encoded.frame.payload()}, FieldSelection::all(), arena,
                      records);
  if (records.empty()) return;

  encoded.map = routing();
  encoded.touched.assign(encoded.map->shards().size(), false);
  uint64_t turn = spread_.fetch_add(records.size());
  StreamFrameWriter frame(records);
  for (const StreamRecord& record : records) {
    const uint32_t shard = choose_shard(*encoded.map, record.partition_key, turn);
    encoded.touched[shard] = true;
    frame.add(record.data, record, shard, record.partition_key);
  }
  encoded.frame = frame.finish(records.front().tag);
}

void EmbeddedStream::reshard(const std::function<void(ShardMap&, ReshardPoint)>& change, Transaction& transaction) {
  ShardMap trial = *routing();
  change(trial, {});
  const auto take_turn = [this, change](uint64_t index, Transaction& own) {
    auto map = std::make_shared<ShardMap>(*routing());
    change(*map, {index, clock_->now()});
    save(*map, own);
    own.after_commit([this, map] {
      const std::lock_guard lock(mutex_);
      committed_ = map;
    });
    const std::lock_guard lock(mutex_);
    shard_ends_.resize(map->shards().size());
    routing_ = map;
  };
  transaction.run_in_commit_order(*log_, take_turn, 0);
}

void EmbeddedStream::set_retention(Duration age, Transaction& transaction) {
  log_->set_retention(age);
  save(*routing(), transaction);
}

void EmbeddedStream::erase(Store& store) {
  Transaction transaction;
  transaction.erase(key());
  store.remove_log(*log_, std::move(transaction));
}

std::shared_ptr<const ShardMap> EmbeddedStream::routing() const {
  const std::lock_guard lock(mutex_);
  return routing_;
}

std::shared_ptr<const ShardMap> EmbeddedStream::shard_map() const {
  const std::lock_guard lock(mutex_);
  return committed_;
}

std::vector<uint64_t> EmbeddedStream::shard_ends() const {
  const std::lock_guard lock(mutex_);
  return shard_ends_;
}

// Sequence numbers have a fixed width and no leading zero, so text order is numeric order. The creation time
// distinguishes a stream from an earlier one with the same name.
std::string EmbeddedStream::sequence_number(uint32_t shard, uint64_t index) const {
  return fmt::format("1{:013}{:020}{:06}", created_millis_, index, shard);
}

std::optional<uint64_t> EmbeddedStream::index_of(std::string_view sequence_number, uint32_t shard) const {
  const std::optional<int64_t> index =
      sequence_number.size() == 40 ? parse_integer(sequence_number.substr(14, 20)) : std::nullopt;
  return index && this->sequence_number(shard, *index) == sequence_number ? std::optional<uint64_t>(*index)
                                                                          : std::nullopt;
}

}  // namespace lagline
