#include "plugins/input/kinesis_api/operations.h"

#include "formats/text.h"

namespace lagline::kinesis_api {

void Operations::perform(std::string_view operation, const Call& call) {
  static const std::map<std::string_view, void (Operations::*)(const Call&)> operations{
      {"CreateStream", &Operations::create_stream},
      {"DeleteStream", &Operations::delete_stream},
      {"SplitShard", &Operations::split_shard},
      {"MergeShards", &Operations::merge_shards},
      {"UpdateShardCount", &Operations::update_shard_count},
      {"IncreaseStreamRetentionPeriod", &Operations::increase_retention},
      {"DecreaseStreamRetentionPeriod", &Operations::decrease_retention},
      {"ListStreams", &Operations::list_streams},
      {"DescribeStream", &Operations::describe_stream},
      {"DescribeStreamSummary", &Operations::describe_stream_summary},
      {"ListShards", &Operations::list_shards},
      {"PutRecord", &Operations::put_record},
      {"PutRecords", &Operations::put_records},
      {"GetShardIterator", &Operations::get_shard_iterator},
      {"GetRecords", &Operations::get_records},
      {"RegisterStreamConsumer", &Operations::register_consumer},
      {"DeregisterStreamConsumer", &Operations::deregister_consumer},
      {"DescribeStreamConsumer", &Operations::describe_consumer},
      {"ListStreamConsumers", &Operations::list_consumers},
      {"SubscribeToShard", &Operations::subscribe_to_shard},
  };
  if (const auto found = operations.find(operation); found != operations.end()) return (this->*found->second)(call);
  refuse("UnknownOperationException", "lagline has no operation {}.", printable(operation, 64));
}

std::string_view Operations::stream_name_in_arn(std::string_view arn) {
  constexpr std::string_view kBeforeName = ":stream/";
  const size_t start = arn.find(kBeforeName);
  if (!arn.starts_with("arn:") || start == std::string_view::npos) refuse(kValidation, "The ARN names no stream.");
  return arn.substr(start + kBeforeName.size());
}

std::string_view Operations::stream_name_in(const Members& request) {
  std::optional<std::string_view> name = request.text("StreamName", 128);
  if (const std::optional<std::string_view> arn = request.text("StreamARN", 2048)) {
    const std::string_view named = stream_name_in_arn(*arn);
    if (name && *name != named) refuse(kInvalidArgument, "StreamName and StreamARN name different streams.");
    name = named;
  }
  if (!name) refuse(kValidation, "StreamName or StreamARN is required.");
  if (!EmbeddedStream::is_valid_name(*name)) refuse(kValidation, "A stream's name is letters, digits, _, . and -.");
  return *name;
}

EmbeddedStream& Operations::stream_named(std::string_view name) const {
  const auto found = catalog_.streams().find(name);
  if (found == catalog_.streams().end()) refuse(kNotFound, "Stream {} not found.", printable(name));
  return *found->second;
}

uint32_t Operations::shard_in(const Members& request, std::string_view member, const EmbeddedStream& stream) {
  const std::string_view id = request.required(member, &Members::text, 128);
  const std::optional<uint32_t> shard = parse_shard_id(id);
  if (shard && *shard < stream.shard_map()->shards().size()) return *shard;
  refuse(kNotFound, "Shard {} in stream {} not found.", printable(id), stream.name());
}

std::string Operations::arn_of(const EmbeddedStream& stream, const Call& call) {
  return fmt::format("arn:aws:kinesis:{}:000000000000:stream/{}", call.region, stream.name());
}

bool Operations::has_quotas(const EmbeddedStream& stream) const {
  return stream.settings().is_in_config ? stream.settings().has_quotas : with_quotas_;
}

ShardQuota* Operations::quota_of(const EmbeddedStream& stream, uint32_t shard) {
  return has_quotas(stream) ? &quotas_[stream.name()][shard] : nullptr;
}

}  // namespace lagline::kinesis_api
