#include "pipeline/stream/embedded_stream.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/storage/store.h"

namespace lagline {
namespace {

// The journal entry is: creation time (ms), the shard map, and then what Origin holds.
constexpr std::string_view kKeyPrefix = "stream/";

/// What the config said when the entry was written. It overrides what clients have done only when it changes.
struct Origin {
  bool made_by_config = true;
  uint64_t configured_shards = 0;
  Duration configured_retention{0};
  Duration retention{0};
};

struct Entry {
  int64_t created_millis = 0;
  ShardMap map;
  Origin origin;

  static Entry decode(std::string_view bytes, Cut end) {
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
  return key.empty() || open.size() == 1 ? open[turn++ % open.size()] : map.shard_for(hash_key_of(key));
}

}  // namespace

bool EmbeddedStream::is_valid_name(std::string_view name) {
  // It becomes a folder's.
  const auto allowed = [](char c) { return is_word_char(c) || c == '-' || c == '.'; };
  return !name.empty() && name.size() <= 128 && std::ranges::all_of(name, allowed) && name != "." && name != "..";
}

std::vector<std::string> EmbeddedStream::made_by_clients(const Store& store) {
  std::vector<std::string> names;
  for (const auto& [name, bytes] : store.get_all(kKeyPrefix)) {
    if (!Entry::decode(bytes, {}).origin.made_by_config) names.push_back(name);
  }
  return names;
}

bool EmbeddedStream::is_stored(const Store& store, const std::string& name) {
  return store.get(std::string(kKeyPrefix) + name).has_value();
}

void EmbeddedStream::define(Settings settings, const Clock& clock, Reporter& reporter) {
  settings_ = std::move(settings);
  clock_ = &clock;
  reporter_ = &reporter;
}

std::string EmbeddedStream::key() const { return std::string(kKeyPrefix) + name(); }

void EmbeddedStream::open(Store& store) {
  // Until its own retention is known, none may be applied.
  log_ = &store.open_log("streams/" + name(), {Duration::max(), settings_.retention.bytes});
  load(store);
  shard_ends_.resize(routing_->shards().size(), log_->end().position.index);
}

void EmbeddedStream::load(Store& store) {
  const Cut now{log_->end().position.index, clock_->now()};
  const std::optional<std::string> saved = store.get(key());
  Entry entry = saved ? Entry::decode(*saved, now) : Entry{std::max<int64_t>(0, epoch_millis(now.time))};
  created_millis_ = entry.created_millis;
  made_by_config_ = saved ? entry.origin.made_by_config : settings_.is_in_config;
  const bool keeps_retention =
      saved && (!settings_.is_in_config || entry.origin.configured_retention == settings_.retention.age);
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
  constexpr size_t kUsualRecordSize = 320;
  if (batch.records.empty()) return;
  const std::shared_ptr<const ShardMap> map = routing();
  std::vector<bool> touched(map->shards().size());
  uint64_t turn = spread_.fetch_add(batch.records.size());
  std::string scratch;
  StreamFrameWriter frame(batch.tag, batch.records.front().time, batch.records.size() * kUsualRecordSize);
  for (const Record& record : batch.records) {
    const std::string_view key = key_text(partition_key != nullptr ? partition_key->find(record) : nullptr, scratch);
    const uint32_t shard = choose_shard(*map, key, turn);
    touched[shard] = true;
    pack(frame.add(shard, key, record.time), record.object());
  }
  add({std::move(frame).finish(), map, std::move(touched)}, transaction, {});
}

void EmbeddedStream::put(std::span<const Put> records, Transaction& transaction,
                         std::function<void(uint64_t)> on_stored) {
  const std::shared_ptr<const ShardMap> map = routing();
  std::vector<bool> touched(map->shards().size());
  const Instant now = clock_->now();
  StreamFrameWriter frame(name(), now, 0);
  for (const Put& record : records) {
    const uint32_t shard = map->shard_for(record.hash);
    touched[shard] = true;
    pack(frame.add(shard, record.key, now), Value::text(record.data));
  }
  add({std::move(frame).finish(), map, std::move(touched)}, transaction, std::move(on_stored));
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
  transaction.at_its_turn(*log_, take_turn, bytes);
}

void EmbeddedStream::encode_again(Encoded& encoded) {
  Arena arena;
  std::vector<StreamRecord> records;
  const std::string_view payload = encoded.frame.payload();
  decode_stream_frame({{}, payload}, {}, arena, records);
  if (records.empty()) return;

  encoded.map = routing();
  encoded.touched.assign(encoded.map->shards().size(), false);
  uint64_t turn = spread_.fetch_add(records.size());
  StreamFrameWriter frame(records.front().tag, records.front().time, payload.size());
  for (const StreamRecord& record : records) {
    const uint32_t shard = choose_shard(*encoded.map, record.partition_key, turn);
    encoded.touched[shard] = true;
    frame.add(shard, record.partition_key, record.time).raw(record.packed);
  }
  encoded.frame = std::move(frame).finish();
}

void EmbeddedStream::reshard(const std::function<void(ShardMap&, Cut)>& change, Transaction& transaction) {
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
  transaction.at_its_turn(*log_, take_turn, 0);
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

// Of one width and with no leading zero, so that text order is numeric order. The creation time tells a stream from
// an earlier one of the same name.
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
