#include "plugins/input/kinesis_api/shard_reading.h"

#include "formats/json.h"

namespace lagline::kinesis_api {
namespace {

// A number between two records is that of the earlier, with this added to its shard. No stream has so many shards.
constexpr uint32_t kContinuationMark = 500'000;
constexpr std::string_view kBeforeEveryRecord = "0";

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

StartingPosition::StartingPosition(const Members& request, std::string_view type_member, std::string_view number_member,
                                   Instant now) {
  constexpr std::array<std::string_view, 5> kTypes{"TRIM_HORIZON", "LATEST", "AT_SEQUENCE_NUMBER",
                                                   "AFTER_SEQUENCE_NUMBER", "AT_TIMESTAMP"};
  type_ = static_cast<Type>(request.required(type_member, &Members::choice, std::span(kTypes)));
  number_ = request.text(number_member, 129);
  time_ = request.time("Timestamp");
  if (number_.has_value() != (type_ == Type::AtNumber || type_ == Type::AfterNumber)) {
    refuse(kInvalidArgument, "{} goes with AT_SEQUENCE_NUMBER and AFTER_SEQUENCE_NUMBER, and they with it.",
           number_member);
  }
  if (type_ == Type::AtTime && (!time_ || *time_ > now)) {
    refuse(kInvalidArgument, "AT_TIMESTAMP needs a Timestamp in the past.");
  }
}

ShardCursor StartingPosition::cursor_in(const EmbeddedStream& stream, uint32_t shard) const {
  if (type_ == Type::AtTime) return ShardCursor::at_time(stream, shard, *time_);
  const uint64_t tip = stream.log().end().position.index;
  if (!number_ || number_ == kBeforeEveryRecord) {
    return ShardCursor::at_index(stream, shard, type_ == Type::Latest ? tip : 0);
  }
  const std::optional<uint64_t> passed = stream.index_of(*number_, shard + kContinuationMark);
  const std::optional<uint64_t> named = passed ? passed : stream.index_of(*number_, shard);
  if (!named || *named > tip) refuse(kInvalidArgument, "The sequence number is not one of {}.", shard_id(shard));
  return ShardCursor::at_index(stream, shard, std::min(tip, *named + (passed || type_ == Type::AfterNumber ? 1 : 0)));
}

std::string number_before(const EmbeddedStream& stream, uint32_t shard, uint64_t index) {
  return index == 0 ? std::string(kBeforeEveryRecord) : stream.sequence_number(shard + kContinuationMark, index - 1);
}

Page read_page(const EmbeddedStream& stream, ShardCursor& cursor, ShardCursor::Limits limits, WireFormat format,
               Instant now, Reporter& reporter, Arena& arena) {
  Page page{Record(arena, {})};
  std::vector<Value> records;
  page.outcome = cursor.read(stream, limits, now, reporter, [&](const StreamRecord& record) {
    const std::string data = data_of(record);
    Record value(arena, {});
    value.set_text("SequenceNumber", stream.sequence_number_of(record));
    value.set("ApproximateArrivalTimestamp", format.time(record.arrival, arena));
    value.set(WireFormat::kBlobMember, format.blob(data, arena));
    // Clients count on a key, and a record from the pipeline may have none.
    value.set_text("PartitionKey",
                   record.partition_key.empty() ? std::to_string(record.index) : std::string(record.partition_key));
    records.push_back(value.object());
    page.bytes += data.size();
    return data.size();
  });
  page.record_count = records.size();
  page.members.set("Records", Value::array(arena.copy<Value>(records)));
  page.members.set("MillisBehindLatest", Value::integer(to_millis(page.outcome.behind)));
  if (page.outcome.shard_has_ended) {
    page.members.set("ChildShards", children_of(*stream.shard_map(), cursor.shard, arena));
  }
  return page;
}

Value range_of(const Shard& shard, Arena& arena) {
  Record range(arena, {});
  range.set_text("StartingHashKey", to_decimal(shard.first));
  range.set_text("EndingHashKey", to_decimal(shard.last));
  return range.object();
}

}  // namespace lagline::kinesis_api
