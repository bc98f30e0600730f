// The operations that write and read records.

#include "plugins/input/kinesis_api/operations.h"
#include "plugins/input/kinesis_api/shard_reading.h"

namespace lagline::kinesis_api {
namespace {

using Put = EmbeddedStream::Put;

constexpr size_t kLargestRecord = 10 << 20;
constexpr size_t kLargestCall = 10 << 20;
constexpr size_t kHeldBeforeSmallPages = 16 << 20;
constexpr size_t kSmallPage = 128 << 10;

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

void set_place(Record& result, const EmbeddedStream& stream, uint32_t shard, uint64_t index) {
  result.set_text("ShardId", shard_id(shard));
  result.set_text("SequenceNumber", stream.sequence_number(shard, index));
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
  store(stream, {&put, 1}, [&stream, shard, answer = call.answer](uint64_t index) {
    Arena arena;
    Record reply(arena, {});
    set_place(reply, stream, shard, index);
    answer(reply.object());
  });
}

void Operations::put_records(const Call& call) {
  std::vector<Put> puts;
  size_t bytes = 0;
  for (const Members& entry : call.request.required("Records", &Members::objects, 500)) {
    bytes += size_of(puts.emplace_back(put_in(entry)));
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
    Arena arena;
    Record members(arena, {});
    // Fluent Bit looks for the text "FailedRecordCount":0.
    members.set("FailedRecordCount", Value::count(failed));
    members.set("Records", array_of_objects(fates, arena, [&](const auto& fate, Record& result) {
                  if (fate.second) return set_place(result, stream, fate.first, index++);
                  result.set("ErrorCode", Value::text(kThrottled));
                  result.set_text("ErrorMessage", throttling_of(stream, fate.first));
                }));
    answer(members.object());
  };
  if (admitted.empty()) return reply(0);
  store(stream, admitted, reply);
}

void Operations::get_shard_iterator(const Call& call) {
  const StartingPosition start(call.request, "ShardIteratorType", "StartingSequenceNumber", call.now);
  const EmbeddedStream& stream = stream_in(call.request);
  const uint32_t shard = shard_in(call.request, "ShardId", stream);
  if (ShardQuota* quota = quota_of(stream, shard)) {
    if (!quota->iterators.covers(1, call.now)) throw Refusal{kThrottled, throttling_of(stream, shard)};
    quota->iterators.spend(1);
  }
  call.answer_with("ShardIterator", Value::text(iterator_for(stream, start.cursor_in(stream, shard), call.now)));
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
  if (call.held_by_connection >= kMaxHeldByConnection ||
      (quota != nullptr && (!quota->reads.covers(1, call.now) || !quota->read_bytes.covers(0, call.now)))) {
    reporter_.count_event("throttled", 1);
    throw Refusal{kThrottled, throttling_of(stream, cursor.shard)};
  }

  Arena arena;
  const size_t room = call.held_by_connection < kHeldBeforeSmallPages ? kLargestCall : kSmallPage;
  Page page = read_page(stream, cursor, {most, room}, call.format, call.now, reporter_, arena);
  if (quota != nullptr) {
    quota->reads.spend(1);
    quota->read_bytes.spend(page.bytes);
  }
  if (!page.outcome.shard_has_ended) page.members.set_text("NextShardIterator", iterator_for(stream, cursor, call.now));
  call.answer(page.members.object());
}

}  // namespace lagline::kinesis_api
