#pragma once

#include <map>

#include "pipeline/kafka/client.h"

struct rd_kafka_topic_partition_list_s;

namespace lagline::kafka {

using PartitionName = std::pair<std::string, int32_t>;
using Offsets = std::map<PartitionName, int64_t>;
using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_s, void (*)(rd_kafka_topic_partition_list_s*)>;

/// A group's place in a partition.
struct Commit {
  int64_t offset = -1;
  /// Only in a group's first commit: it starts at the first message from `offset` on that is not older than this.
  Instant skip_before = Instant::min();
};
using Commits = std::map<PartitionName, Commit>;

// Kafka takes these in place of a time.
constexpr int64_t kEndOffset = -1;
constexpr int64_t kFirstOffset = -2;

PartitionList list_of(const Offsets& offsets);
Offsets offsets_in(const rd_kafka_topic_partition_list_s& list);

/// As StreamReader::position().
std::string encode_position(const Offsets& offsets);
Offsets decode_position(std::string_view position);

// These ask about the keys of `partitions`. They fail unless all are answered in time. An offset is negative where
// there is none.

Result<Commits> fetch_commits(const Client& client, const Offsets& partitions, Duration timeout);
/// The offsets of the first messages from `epoch_ms` on.
Result<Offsets> offsets_at(const Client& client, const Offsets& partitions, int64_t epoch_ms, Duration timeout);

/// Waits for the answer, and returns how many were stored.
Result<size_t> store_commits(const Client& client, const Commits& commits, Duration timeout);

}  // namespace lagline::kafka
