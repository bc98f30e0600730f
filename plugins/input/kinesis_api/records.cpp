// The operations that write and read records.

#include "formats/base64.h"
#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/stream/shard_cursor.h"
#include "plugins/input/kinesis_api/operations.h"

namespace lagline::kinesis_api {
namespace {

using Put = EmbeddedStream::Put;

constexpr size_t kLargestRecord = 10 << 20;
constexpr size_t kLargestCall = 10 << 20;

size_t size_of(const Put& put) { return put.data.size() + put.key.size(); }

Put put_in(const Members& entry) {
  Put put{entry.required("Data", &Members::blob), entry.required("PartitionKey", &Members::text, 256)};
  if (size_of(put) > kLargestRecord) refuse(kValidation, "A record and its key may take {} bytes.", kLargestRecord);
  const std::optional<HashKey> explicit_key = entry.hash_key("ExplicitHashKey");
  put.hash = explicit_key ? *explicit_key : hash_key_of(put.key);
  return put;
}

/// Puts that still find no room are throttled, since waiting would hold up the readers too.
void make_room_in(EmbeddedStream& stream, size_t bytes) {
  if (!stream.queue()->takes(bytes)) stream.queue()->make_room(bytes);
}

std::string throttling_of(const EmbeddedStream& stream, uint32_t shard) {
  return fmt::format("Rate exceeded for shard {} in stream {}.", shard_id(shard), stream.name());
}

std::string place_json(const EmbeddedStream& stream, uint32_t shard, uint64_t index) {
  return fmt::format(R"({{"ShardId":"{}","SequenceNumber":"{}"}})", shard_id(shard),
                     stream.sequence_number(shard, index));
}

std::string iterator_for(const EmbeddedStream& stream, const ShardCursor& cursor, Instant now) {
  ByteWriter out;
  out.text(stream.name());
  out.signed_varint(epoch_millis(stream.created()));
  for (const uint64_t number : {uint64_t{cursor.shard}, cursor.frame.offset, cursor.frame.index, cursor.index}) {
    out.varint(number);
  }
  return seal_token(Token::ShardIterator, out.view(), now);
}

/// What the pipeline wrote comes back as JSON.
std::string data_of(const StreamRecord& record) {
  return record.data.is_text() ? std::string(record.data.as_text()) : to_json(record.data);
}

Value children_of(const ShardMap& map, uint32_t parent, Arena& arena) {
  std::vector<Value> children;
  for (const uint32_t number : map.children_of(parent)) {
    const Shard& shard = map.shards()[number];
    std::vector<Value> parents;
    for (const uint32_t each : shard.parents) parents.push_back(Value::text(arena.copy(shard_id(each))));
    Record child(arena, {});
    child.set_text("ShardId", shard_id(number));
    child.set("ParentShards", Value::array(arena.copy<Value>(parents)));
    child.set("HashKeyRange", range_of(shard, arena));
    children.push_back(child.object());
  }
  return Value::array(arena.copy<Value>(children));
}

}  // namespace

bool Operations::admits(EmbeddedStream& stream, uint32_t shard, const Put& put, Instant now) {
  ShardQuota* quota = quota_of(stream, shard);
  if (stream.queue()->takes(size_of(put)) && (quota == nullptr || quota->admit_write(size_of(put), now))) return true;
  reporter_.count_event("throttled", 1);
  return false;
}

void Operations::store(EmbeddedStream& stream, std::span<const Put> puts, std::function<void(uint64_t)> on_stored) {
  Transaction transaction;
  stream.put(puts, transaction, std::move(on_stored));
  transaction.note_stream(stream.name(), stream.name());
  reporter_.count_in(puts.size());
  transaction.after_commit([this, count = puts.size()] { reporter_.count_out(count); });
  emitter_.emit(Batch(""), std::move(transaction));
}

void Operations::put_record(const Call& call) {
  const Put put = put_in(call.request);
  EmbeddedStream& stream = stream_in(call.request);
  make_room_in(stream, size_of(put));
  const uint32_t shard = stream.shard_map()->shard_for(put.hash);
  if (!admits(stream, shard, put, call.now)) throw Refusal{kThrottled, throttling_of(stream, shard)};
  store(stream, {&put, 1},
        [&stream, shard, answer = call.answer](uint64_t index) { answer(place_json(stream, shard, index)); });
}

void Operations::put_records(const Call& call) {
  std::vector<Put> puts;
  size_t bytes = 0;
  for (const Value& entry : call.request.required("Records", &Members::list, 500)) {
    bytes += size_of(puts.emplace_back(put_in(Members(entry))));
  }
  if (bytes > kLargestCall) refuse(kInvalidArgument, "The records and their keys may take {} bytes.", kLargestCall);
  EmbeddedStream& stream = stream_in(call.request);
  make_room_in(stream, bytes);

  const std::shared_ptr<const ShardMap> map = stream.shard_map();
  std::vector<std::pair<uint32_t, bool>> fates;  // the shard, and whether it took the record
  std::vector<Put> admitted;
  for (Put& put : puts) {
    const uint32_t shard = map->shard_for(put.hash);
    if (fates.emplace_back(shard, admits(stream, shard, put, call.now)).second) admitted.push_back(std::move(put));
  }
  const auto reply = [&stream, fates, failed = puts.size() - admitted.size(), answer = call.answer](uint64_t index) {
    // Fluent Bit looks for just this text.
    std::string json = fmt::format(R"({{"FailedRecordCount":{},"Records":[)", failed);
    for (const auto& [shard, is_taken] : fates) {
      json += is_taken ? place_json(stream, shard, index++)
                       : fmt::format(R"({{"ErrorCode":"{}","ErrorMessage":"{}"}})", kThrottled,
                                     throttling_of(stream, shard));
      json += ',';
    }
    json.back() = ']';
    answer(json + '}');
  };
  if (admitted.empty()) return reply(0);
  store(stream, admitted, reply);
}

void Operations::get_shard_iterator(const Call& call) {
  enum Type { Oldest, Latest, AtNumber, AfterNumber, AtTime };
  constexpr std::array<std::string_view, 5> kTypes{"TRIM_HORIZON", "LATEST", "AT_SEQUENCE_NUMBER",
                                                   "AFTER_SEQUENCE_NUMBER", "AT_TIMESTAMP"};
  const size_t type = call.request.required("ShardIteratorType", &Members::choice, std::span(kTypes));
  const std::optional<std::string_view> number = call.request.text("StartingSequenceNumber", 129);
  const std::optional<Instant> time = call.request.time("Timestamp");
  const EmbeddedStream& stream = stream_in(call.request);
  const uint32_t shard = shard_in(call.request, "ShardId", stream);
  if (number.has_value() != (type == AtNumber || type == AfterNumber)) {
    refuse(kInvalidArgument,
           "StartingSequenceNumber goes with AT_SEQUENCE_NUMBER and AFTER_SEQUENCE_NUMBER, and they with it.");
  }
  if (type == AtTime && (!time || *time > call.now))
    refuse(kInvalidArgument, "AT_TIMESTAMP needs a Timestamp in the past.");
  if (ShardQuota* quota = quota_of(stream, shard)) {
    if (!quota->iterators.covers(1, call.now)) throw Refusal{kThrottled, throttling_of(stream, shard)};
    quota->iterators.spend(1);
  }

  const LogPosition tip = stream.log().end().position;
  uint64_t index = type == Latest ? tip.index : 0;
  if (number) {
    const std::optional<uint64_t> named = stream.index_of(*number, shard);
    if (!named || *named > tip.index)
      refuse(kInvalidArgument, "The sequence number is not one of {}.", shard_id(shard));
    index = std::min(tip.index, *named + (type == AfterNumber ? 1 : 0));
  }
  const ShardCursor cursor =
      type == AtTime ? ShardCursor::at_time(stream, shard, *time) : ShardCursor::at_index(stream, shard, index);
  call.answer(fmt::format(R"({{"ShardIterator":"{}"}})", iterator_for(stream, cursor, call.now)));
}

void Operations::get_records(const Call& call) {
  const auto most = static_cast<size_t>(call.request.integer("Limit", 1, 10'000).value_or(10'000));
  const std::string token =
      open_token(Token::ShardIterator, call.request.required("ShardIterator", &Members::text, 512), call.now);
  ByteReader in(token);
  const EmbeddedStream& stream = stream_named(in.text());
  const bool is_same_stream = in.signed_varint() == epoch_millis(stream.created());
  ShardCursor cursor{static_cast<uint32_t>(in.varint()), {in.varint(), in.varint()}, in.varint()};
  if (!is_same_stream || cursor.shard >= stream.shard_map()->shards().size()) {
    refuse(kNotFound, "The iterator is for an earlier stream named {}.", stream.name());
  }
  ShardQuota* quota = quota_of(stream, cursor.shard);
  if (quota != nullptr && (!quota->reads.covers(1, call.now) || !quota->read_bytes.covers(0, call.now))) {
    reporter_.count_event("throttled", 1);
    throw Refusal{kThrottled, throttling_of(stream, cursor.shard)};
  }

  Arena arena;
  std::vector<Value> records;
  size_t bytes = 0;
  const auto take = [&](const StreamRecord& record) {
    const std::string data = data_of(record);
    Record value(arena, {});
    value.set_text("SequenceNumber", stream.sequence_number_of(record));
    value.set("ApproximateArrivalTimestamp", time_value(record.arrival, arena));
    value.set_text("Data", to_base64(data));
    // Clients count on a key, and a record from the pipeline may have none.
    value.set_text("PartitionKey",
                   record.partition_key.empty() ? std::to_string(record.index) : std::string(record.partition_key));
    records.push_back(value.object());
    bytes += data.size();
    return data.size();
  };
  const ShardCursor::Outcome outcome = cursor.read(stream, {most, kLargestCall}, call.now, reporter_, take);
  if (quota != nullptr) {
    quota->reads.spend(1);
    quota->read_bytes.spend(bytes);
  }

  Record reply(arena, {});
  reply.set("Records", Value::array(records));
  if (outcome.shard_has_ended) {
    reply.set("ChildShards", children_of(*stream.shard_map(), cursor.shard, arena));
  } else {
    reply.set_text("NextShardIterator", iterator_for(stream, cursor, call.now));
  }
  reply.set("MillisBehindLatest", Value::integer(to_millis(outcome.behind)));
  call.answer(to_json(reply.object()));
}

}  // namespace lagline::kinesis_api
