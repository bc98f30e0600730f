#pragma once

#include "pipeline/plugin/source.h"
#include "pipeline/stream/catalog.h"
#include "plugins/input/kinesis_api/call.h"
#include "plugins/input/kinesis_api/quotas.h"
#include "plugins/input/kinesis_api/stream_consumer.h"
#include "plugins/input/kinesis_api/subscriptions.h"

namespace lagline::kinesis_api {

/// One call, and the way to answer it.
struct Call {
  Members request;
  WireFormat format;
  std::string region;  // the client's, for the ARNs that it is given
  Instant now;
  /// Call it once, from any thread, with the reply's members, or null if it has none; or throw Refusal.
  std::function<void(const Value&)> answer;
  /// In place of that, and before the operation returns.
  std::function<ResponseStream()> answer_with_events;
  size_t held_by_connection;  // bytes of earlier replies that the client has yet to read

  /// For a reply with one member.
  void answer_with(std::string_view name, const Value& value) const {
    const Field member{name, value};
    answer(Value::object({&member, 1}));
  }
};

/// Kinesis Data Streams' operations on the embedded streams, apart from HTTP. It runs on its source's thread.
class Operations {
 public:
  /// `with_quotas` is for the streams that are not in the config.
  Operations(Catalog& catalog, bool with_quotas, Subscriptions& subscriptions, Emitter& emitter, Reporter& reporter)
      : catalog_(catalog),
        with_quotas_(with_quotas),
        subscriptions_(subscriptions),
        emitter_(emitter),
        reporter_(reporter) {}

  /// Throws Refusal; or Error, if the disk fails.
  void perform(std::string_view operation, const Call& call);

 private:
  // operations.cpp
  [[nodiscard]] static std::string_view stream_name_in_arn(std::string_view arn);
  [[nodiscard]] static std::string_view stream_name_in(const Members& request);
  [[nodiscard]] EmbeddedStream& stream_named(std::string_view name) const;
  [[nodiscard]] EmbeddedStream& stream_in(const Members& request) const {
    return stream_named(stream_name_in(request));
  }
  [[nodiscard]] static uint32_t shard_in(const Members& request, std::string_view member, const EmbeddedStream& stream);
  [[nodiscard]] static std::string arn_of(const EmbeddedStream& stream, const Call& call);
  [[nodiscard]] bool has_quotas(const EmbeddedStream& stream) const;
  /// Null if the stream has no quotas.
  ShardQuota* quota_of(const EmbeddedStream& stream, uint32_t shard);

  // stream_changes.cpp
  void create_stream(const Call& call);
  void delete_stream(const Call& call);
  void split_shard(const Call& call);
  void merge_shards(const Call& call);
  void update_shard_count(const Call& call);
  void increase_retention(const Call& call) { change_retention(call, true); }
  void decrease_retention(const Call& call) { change_retention(call, false); }
  void change_retention(const Call& call, bool upwards);
  void reshard(EmbeddedStream& stream, const std::function<void(ShardMap&, ReshardPoint)>& change);

  // stream_descriptions.cpp
  void list_streams(const Call& call);
  void describe_stream(const Call& call);
  void describe_stream_summary(const Call& call);
  void list_shards(const Call& call);
  static Record description_of(const EmbeddedStream& stream, const Call& call, Arena& arena);

  // records.cpp
  void put_record(const Call& call);
  void put_records(const Call& call);
  void get_shard_iterator(const Call& call);
  void get_records(const Call& call);
  bool admits(EmbeddedStream& stream, uint32_t shard, const EmbeddedStream::Put& put, Instant now);
  void store(EmbeddedStream& stream, std::span<const EmbeddedStream::Put> puts,
             std::function<void(uint64_t)> on_stored);

  // fan_out.cpp
  void register_consumer(const Call& call);
  void deregister_consumer(const Call& call);
  void describe_consumer(const Call& call);
  void list_consumers(const Call& call);
  void subscribe_to_shard(const Call& call);
  [[nodiscard]] std::pair<EmbeddedStream&, StreamConsumer> consumer_in(const Members& request) const;
  void save_consumers(const EmbeddedStream& stream, std::span<const StreamConsumer> consumers);

  Catalog& catalog_;
  const bool with_quotas_;
  Subscriptions& subscriptions_;
  Emitter& emitter_;
  Reporter& reporter_;
  std::map<std::string, std::map<uint32_t, ShardQuota>> quotas_;
};

}  // namespace lagline::kinesis_api
