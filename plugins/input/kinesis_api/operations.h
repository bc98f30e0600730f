#pragma once

#include "pipeline/plugin/source.h"
#include "pipeline/stream/catalog.h"
#include "plugins/input/kinesis_api/call.h"
#include "plugins/input/kinesis_api/quotas.h"

namespace lagline::kinesis_api {

/// One call, and the way to answer it.
struct Call {
  Members request;
  std::string region;  // the client's, for the ARNs that it is given
  Instant now;
  /// Call it once, from any thread, with the reply's JSON; or throw Refusal.
  std::function<void(std::string)> answer;
};

/// Kinesis Data Streams' operations on the embedded streams, apart from HTTP. It runs on its source's thread.
class Operations {
 public:
  /// `with_quotas` is for the streams that are not in the config.
  Operations(Catalog& catalog, bool with_quotas, Emitter& emitter, Reporter& reporter)
      : catalog_(catalog), with_quotas_(with_quotas), emitter_(emitter), reporter_(reporter) {}

  /// Throws Refusal; or Error, if the disk fails.
  void perform(std::string_view operation, const Call& call);

 private:
  // service.cpp
  [[nodiscard]] static std::string_view stream_name_in(const Members& request);
  [[nodiscard]] EmbeddedStream& stream_named(std::string_view name) const;
  [[nodiscard]] EmbeddedStream& stream_in(const Members& request) const {
    return stream_named(stream_name_in(request));
  }
  [[nodiscard]] static uint32_t shard_in(const Members& request, std::string_view member, const EmbeddedStream& stream);
  [[nodiscard]] static std::string arn_of(const EmbeddedStream& stream, const Call& call);
  /// Null if the stream has no quotas.
  ShardQuota* quota_of(const EmbeddedStream& stream, uint32_t shard);

  // changing.cpp
  void create_stream(const Call& call);
  void delete_stream(const Call& call);
  void split_shard(const Call& call);
  void merge_shards(const Call& call);
  void update_shard_count(const Call& call);
  void increase_retention(const Call& call) { change_retention(call, true); }
  void decrease_retention(const Call& call) { change_retention(call, false); }
  void change_retention(const Call& call, bool upwards);
  void reshard(EmbeddedStream& stream, const std::function<void(ShardMap&, ReshardPoint)>& change);

  // describing.cpp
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

  Catalog& catalog_;
  const bool with_quotas_;
  Emitter& emitter_;
  Reporter& reporter_;
  std::map<std::string, std::map<uint32_t, ShardQuota>> quotas_;
};

/// A shard's HashKeyRange.
Value range_of(const Shard& shard, Arena& arena);

}  // namespace lagline::kinesis_api
