// The operations that list streams and shards.

#include "plugins/input/kinesis_api/operations.h"
#include "plugins/input/kinesis_api/shard_reading.h"

namespace lagline::kinesis_api {
namespace {

/// Which shards a listing wants: those from a number on that were open at some time in a span.
struct Selection {
  uint64_t first = 0;
  Instant from = Instant::min();
  Instant to = Instant::max();
};

/// Before this, records have expired, and so have the shards that closed.
Instant horizon_of(const EmbeddedStream& stream, Instant now) {
  const std::optional<FrameHeader> oldest = LogReader(stream.log(), {}).next_header();
  return std::max(stream.created(), std::min(now - stream.log().retention(), oldest ? oldest->time : now));
}

uint64_t after(std::optional<std::string_view> id) {
  if (!id) return 0;
  const std::optional<uint32_t> shard = parse_shard_id(*id);
  if (!shard) refuse(kInvalidArgument, "A shard's id is like shardId-000000000000.");
  return uint64_t{*shard} + 1;
}

Selection selection_in(const Members& request, Instant horizon) {
  enum Filter { FromHorizon, AtHorizon, AtLatest, AtTime, FromTime, AfterShard };
  constexpr std::array<std::string_view, 6> kFilters{"FROM_TRIM_HORIZON", "AT_TRIM_HORIZON", "AT_LATEST",
                                                     "AT_TIMESTAMP",      "FROM_TIMESTAMP",  "AFTER_SHARD_ID"};
  Selection selection{after(request.text("ExclusiveStartShardId", 128)), horizon};
  const std::optional<Members> filter = request.object("ShardFilter");
  const size_t type = filter ? filter->required("Type", &Members::choice, std::span(kFilters)) : size_t{FromHorizon};
  if ((type == AtTime || type == FromTime) && !filter->has("Timestamp"))
    refuse(kInvalidArgument, "The filter needs Timestamp.");
  if (type == AfterShard && !filter->has("ShardId")) refuse(kInvalidArgument, "The filter needs ShardId.");
  if (type == AfterShard) selection.first = after(filter->text("ShardId", 128));
  if (type == AtTime || type == FromTime) selection.from = std::max(horizon, *filter->time("Timestamp"));
  if (type == AtLatest) selection.from = Instant::max();
  if (type == AtTime || type == AtHorizon) selection.to = selection.from;
  return selection;
}

Value shard_value(const EmbeddedStream& stream, uint32_t number, const Shard& shard, Arena& arena) {
  Record numbers(arena, {});
  numbers.set_text("StartingSequenceNumber", number_before(stream, number, shard.opened.index));
  if (shard.closed) numbers.set_text("EndingSequenceNumber", number_before(stream, number, shard.closed->index));
  Record value(arena, {});
  value.set_text("ShardId", shard_id(number));
  if (!shard.parents.empty()) value.set_text("ParentShardId", shard_id(shard.parents[0]));
  if (shard.parents.size() > 1) value.set_text("AdjacentParentShardId", shard_id(shard.parents[1]));
  value.set("HashKeyRange", range_of(shard, arena));
  value.set("SequenceNumberRange", numbers.object());
  return value.object();
}

/// Sets Shards. If there are more, it returns true and leaves `selection` at the next.
bool write_shards(const EmbeddedStream& stream, Selection& selection, int64_t most, Record& out) {
  const std::shared_ptr<const ShardMap> map = stream.shard_map();
  const auto millis = [](Instant time) { return epoch_millis(time); };
  std::vector<Value> values;
  for (; selection.first < map->shards().size(); ++selection.first) {
    const Shard& shard = map->shards()[selection.first];
    if (millis(shard.opened.time) > millis(selection.to) || (shard.closed && shard.closed->time < selection.from))
      continue;
    if (std::ssize(values) == most) break;
    values.push_back(shard_value(stream, static_cast<uint32_t>(selection.first), shard, out.arena()));
  }
  out.set("Shards", Value::array(out.arena().copy<Value>(values)));
  return selection.first < map->shards().size();
}

}  // namespace

Record Operations::description_of(const EmbeddedStream& stream, const Call& call, Arena& arena) {
  static const std::array<Field, 1> mode{{{"StreamMode", Value::text("PROVISIONED")}}};
  static const std::array<Field, 1> no_metrics{{{"ShardLevelMetrics", Value::array({})}}};
  static const std::array<Value, 1> monitoring{Value::object(no_metrics)};
  Record description(arena, {});
  description.set_text("StreamName", stream.name());
  description.set_text("StreamARN", arn_of(stream, call));
  description.set("StreamStatus", Value::text("ACTIVE"));
  description.set("StreamModeDetails", Value::object(mode));
  description.set("StreamCreationTimestamp", call.format.time(stream.created(), arena));
  description.set("RetentionPeriodHours",
                  Value::integer(std::chrono::ceil<std::chrono::hours>(stream.log().retention()).count()));
  description.set("EnhancedMonitoring", Value::array(monitoring));
  description.set("EncryptionType", Value::text("NONE"));
  return description;
}

void Operations::list_streams(const Call& call) {
  const int64_t most = std::min<int64_t>(100, call.request.integer("Limit", 1, 10'000).value_or(100));
  const std::optional<std::string_view> token = call.request.text("NextToken", 1024);
  const std::string last = token ? open_token(Token::NextStreams, *token, call.now)
                                 : std::string(call.request.text("ExclusiveStartStreamName", 128).value_or(""));
  Arena arena;
  std::vector<Value> names;
  std::vector<Value> summaries;
  auto next = catalog_.streams().upper_bound(last);
  for (; next != catalog_.streams().end() && std::ssize(names) < most; ++next) {
    names.push_back(Value::text(next->first));
    Record summary = description_of(*next->second, call, arena);
    for (const char* detail : {"RetentionPeriodHours", "EnhancedMonitoring", "EncryptionType"}) summary.remove(detail);
    summaries.push_back(summary.object());
  }
  const bool has_more = next != catalog_.streams().end();
  Record reply(arena, {});
  reply.set("StreamNames", Value::array(names));
  reply.set("StreamSummaries", Value::array(summaries));
  reply.set("HasMoreStreams", Value::boolean(has_more));
  if (has_more) reply.set_text("NextToken", seal_token(Token::NextStreams, names.back().as_text(), call.now));
  call.answer(reply.object());
}

void Operations::describe_stream(const Call& call) {
  const int64_t most = std::min<int64_t>(100, call.request.integer("Limit", 1, 10'000).value_or(100));
  const EmbeddedStream& stream = stream_in(call.request);
  Selection selection = selection_in(call.request, horizon_of(stream, call.now));
  Arena arena;
  Record description = description_of(stream, call, arena);
  const bool has_more = write_shards(stream, selection, most, description);
  description.set("HasMoreShards", Value::boolean(has_more));
  call.answer_with("StreamDescription", description.object());
}

void Operations::describe_stream_summary(const Call& call) {
  const EmbeddedStream& stream = stream_in(call.request);
  Arena arena;
  Record description = description_of(stream, call, arena);
  description.set("OpenShardCount", Value::integer(std::ssize(stream.shard_map()->open_shards())));
  description.set("ConsumerCount", Value::count(load_consumers(emitter_.store(), stream.name()).size()));
  call.answer_with("StreamDescriptionSummary", description.object());
}

void Operations::list_shards(const Call& call) {
  const Members& request = call.request;
  const int64_t most = std::min<int64_t>(1000, request.integer("MaxResults", 1, 10'000).value_or(1000));
  const EmbeddedStream* stream = nullptr;
  Selection selection;
  if (const std::optional<std::string_view> token = request.text("NextToken", 1024)) {
    const std::string bytes = open_token(Token::NextShards, *token, call.now);
    ByteReader in(bytes);
    stream = &stream_named(in.text());
    selection = {in.varint(), instant_from_nanos(in.signed_varint()), instant_from_nanos(in.signed_varint())};
    // botocore's paginator sends the name again, which Kinesis itself would refuse.
    if ((request.has("StreamName") || request.has("StreamARN")) && stream_name_in(request) != stream->name()) {
      refuse(kInvalidArgument, "NextToken is for another stream.");
    }
  } else {
    stream = &stream_in(request);
    selection = selection_in(request, horizon_of(*stream, call.now));
  }

  Arena arena;
  Record reply(arena, {});
  if (write_shards(*stream, selection, most, reply)) {
    ByteWriter out;
    out.text(stream->name());
    out.varint(selection.first);
    for (const Instant time : {selection.from, selection.to}) out.signed_varint(epoch_nanos(time));
    reply.set_text("NextToken", seal_token(Token::NextShards, out.view(), call.now));
  }
  call.answer(reply.object());
}

}  // namespace lagline::kinesis_api
