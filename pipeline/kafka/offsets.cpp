#include "pipeline/kafka/offsets.h"

#include <librdkafka/rdkafka.h>

#include <cstring>

#include "formats/bytes.h"
#include "formats/text.h"

namespace lagline::kafka {
namespace {

constexpr std::string_view kStartMark = "lagline.start=";

Result<Offsets> answer_in(const PartitionList& list, rd_kafka_resp_err_t error) {
  for (int i = 0; i < list->cnt && error == RD_KAFKA_RESP_ERR_NO_ERROR; ++i) error = list->elems[i].err;
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return Failure{rd_kafka_err2str(error)};
  return offsets_in(*list);
}

}  // namespace

PartitionList list_of(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
  for (const auto& [name, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), name.first.c_str(), name.second)->offset = offset;
  }
  return list;
}

Offsets offsets_in(const rd_kafka_topic_partition_list_s& list) {
  Offsets offsets;
  for (const auto& entry : std::span(list.elems, list.cnt)) offsets[{entry.topic, entry.partition}] = entry.offset;
  return offsets;
}

std::string encode_position(const Offsets& offsets) {
  ByteWriter out;
  for (const auto& [name, offset] : offsets) {
    out.text(name.first);
    out.varint(name.second);
    out.varint(offset);
  }
  return out.str();
}

Offsets decode_position(std::string_view position) {
  Offsets offsets;
  for (ByteReader in(position); !in.at_end();) {
    const PartitionName name{std::string(in.text()), static_cast<int32_t>(in.varint())};
    offsets[name] = static_cast<int64_t>(in.varint());
  }
  return offsets;
}

Result<Commits> fetch_commits(const Client& client, const Offsets& partitions, Duration timeout) {
  if (partitions.empty()) return Commits();
  const PartitionList list = list_of(partitions);
  const Result<Offsets> answer =
      answer_in(list, rd_kafka_committed(client.handle(), list.get(), static_cast<int>(to_millis(timeout))));
  if (!answer) return answer.failure();
  Commits commits;
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    const std::string_view metadata(static_cast<const char*>(entry.metadata), entry.metadata_size);
    const auto nanos =
        metadata.starts_with(kStartMark) ? parse_integer(metadata.substr(kStartMark.size())) : std::nullopt;
    commits[{entry.topic, entry.partition}] = {entry.offset, nanos ? instant_from_nanos(*nanos) : Instant::min()};
  }
  return commits;
}

Result<size_t> store_commits(const Client& client, const Commits& commits, Duration timeout) {
  const PartitionList list = list_of({});
  for (const auto& [name, commit] : commits) {
    rd_kafka_topic_partition_t& entry = *rd_kafka_topic_partition_list_add(list.get(), name.first.c_str(), name.second);
    const std::string metadata = fmt::format("{}{}", kStartMark, epoch_nanos(commit.skip_before));
    entry.offset = commit.offset;
    // The list frees it.
    entry.metadata = std::memcpy(rd_kafka_mem_malloc(nullptr, metadata.size()), metadata.data(), metadata.size());
    entry.metadata_size = metadata.size();
  }
  const std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)> answers(
      rd_kafka_queue_new(client.handle()), rd_kafka_queue_destroy);
  rd_kafka_resp_err_t error = rd_kafka_commit_queue(client.handle(), list.get(), answers.get(), nullptr, nullptr);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    rd_kafka_event_t* answer = rd_kafka_queue_poll(answers.get(), static_cast<int>(to_millis(timeout)));
    error = answer != nullptr ? rd_kafka_event_error(answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    rd_kafka_event_destroy(answer);
  }
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return Failure{rd_kafka_err2str(error)};
  return commits.size();
}

/// rd_kafka_query_watermark_offsets() is avoided: it ignores its timeout once it knows the leader.
Result<Offsets> offsets_at(const Client& client, const Offsets& partitions, int64_t epoch_ms, Duration timeout) {
  if (partitions.empty()) return Offsets();
  const PartitionList list = list_of(partitions);
  for (int i = 0; i < list->cnt; ++i) list->elems[i].offset = epoch_ms;
  return answer_in(list, rd_kafka_offsets_for_times(client.handle(), list.get(), static_cast<int>(to_millis(timeout))));
}

}  // namespace lagline::kafka
