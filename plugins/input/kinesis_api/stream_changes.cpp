// The operations that change a stream. Each is committed before it is answered, so a stream is always ACTIVE.

#include "plugins/input/kinesis_api/operations.h"

namespace lagline::kinesis_api {
namespace {

constexpr size_t kMaxStreams = 1000;
constexpr size_t kMaxShardsEver = 100'000;
constexpr int64_t kShardsOnDemand = 4;

uint32_t allowed_count(int64_t shards) {
  if (shards > ShardMap::kMaxOpenShards)
    refuse(kLimitExceeded, "A stream has at most {} shards.", ShardMap::kMaxOpenShards);
  return static_cast<uint32_t>(shards);
}

}  // namespace

void Operations::create_stream(const Call& call) {
  const std::string name(stream_name_in(call.request));
  const int64_t shards = call.request.integer("ShardCount", 1, INT32_MAX).value_or(kShardsOnDemand);
  if (catalog_.streams().contains(name) || catalog_.is_remote(name)) refuse(kInUse, "Stream {} already exists.", name);
  if (catalog_.streams().size() >= kMaxStreams) refuse(kLimitExceeded, "There are {} streams already.", kMaxStreams);
  catalog_.create(name, allowed_count(shards));
  emitter_.sync();
  reporter_.log(LogLevel::Info, "created stream {} with {} shards", name, shards);
  call.answer({});
}

void Operations::delete_stream(const Call& call) {
  const EmbeddedStream& stream = stream_in(call.request);
  const std::string name = stream.name();
  if (stream.settings().is_in_config) refuse(kInUse, "Stream {} is in lagline's config, and so is in use.", name);
  subscriptions_.forget_stream(stream);
  save_consumers(stream, {});  // which also waits for the puts under way
  catalog_.erase(name);
  quotas_.erase(name);
  emitter_.sync();
  reporter_.log(LogLevel::Info, "deleted stream {}", name);
  call.answer({});
}

void Operations::reshard(EmbeddedStream& stream, const std::function<void(ShardMap&, ReshardPoint)>& change) {
  if (stream.shard_map()->shards().size() >= kMaxShardsEver) {
    refuse(kLimitExceeded, "Stream {} has had {} shards.", stream.name(), kMaxShardsEver);
  }
  Transaction transaction;
  try {
    stream.reshard(change, transaction);
  } catch (const Error& error) {
    refuse(kInvalidArgument, "{}.", error.what());
  }
  emitter_.save(std::move(transaction));
  emitter_.sync();
  reporter_.log(LogLevel::Info, "stream {} now has {} open shards", stream.name(),
                stream.shard_map()->open_shards().size());
}

void Operations::split_shard(const Call& call) {
  const HashKey key = call.request.required("NewStartingHashKey", &Members::hash_key);
  EmbeddedStream& stream = stream_in(call.request);
  const uint32_t shard = shard_in(call.request, "ShardToSplit", stream);
  allowed_count(std::ssize(stream.shard_map()->open_shards()) + 1);
  reshard(stream, [=](ShardMap& map, ReshardPoint at) { map.split(shard, key, at); });
  call.answer({});
}

void Operations::merge_shards(const Call& call) {
  EmbeddedStream& stream = stream_in(call.request);
  const uint32_t shard = shard_in(call.request, "ShardToMerge", stream);
  const uint32_t adjacent = shard_in(call.request, "AdjacentShardToMerge", stream);
  reshard(stream, [=](ShardMap& map, ReshardPoint at) { map.merge(shard, adjacent, at); });
  call.answer({});
}

void Operations::update_shard_count(const Call& call) {
  constexpr std::array<std::string_view, 1> kScalingTypes{"UNIFORM_SCALING"};
  const int64_t target = call.request.required("TargetShardCount", &Members::integer, 1, INT32_MAX);
  if (!call.request.choice("ScalingType", kScalingTypes)) refuse(kValidation, "ScalingType is required.");
  EmbeddedStream& stream = stream_in(call.request);
  const int64_t current = std::ssize(stream.shard_map()->open_shards());
  if (target > 2 * current || 2 * target < current) {
    refuse(kInvalidArgument, "TargetShardCount must be from half to double the present {}.", current);
  }
  reshard(stream, [count = allowed_count(target)](ShardMap& map, ReshardPoint at) { map.divide_evenly(count, at); });

  Arena arena;
  Record reply(arena, {});
  reply.set_text("StreamName", stream.name());
  reply.set("CurrentShardCount", Value::integer(current));
  reply.set("TargetShardCount", Value::integer(target));
  reply.set_text("StreamARN", arn_of(stream, call));
  call.answer(reply.object());
}

void Operations::change_retention(const Call& call, bool upwards) {
  const int64_t hours = call.request.required("RetentionPeriodHours", &Members::integer, INT32_MIN, INT32_MAX);
  EmbeddedStream& stream = stream_in(call.request);
  if (hours < 24 || hours > 8760) refuse(kInvalidArgument, "RetentionPeriodHours must be from 24 to 8760.");
  const Duration wanted = std::chrono::hours(hours);
  const Duration present = stream.log().retention();
  if (upwards ? wanted < present : wanted > present) {
    refuse(kInvalidArgument, "The retention is {} hours, so use the other operation.",
           std::chrono::ceil<std::chrono::hours>(present).count());
  }
  Transaction transaction;
  stream.set_retention(wanted, transaction);
  emitter_.save(std::move(transaction));
  emitter_.sync();
  call.answer({});
}

}  // namespace lagline::kinesis_api
