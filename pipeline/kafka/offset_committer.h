#pragma once

#include "pipeline/kafka/offsets.h"

namespace lagline::kafka {

/// Commits the offsets that a member of a group has acknowledged, without waiting. Its owner guards it with a mutex.
class OffsetCommitter {
 public:
  /// `committed` is the group's offset now. Another member may have moved it past what this one has acknowledged.
  void assign(const PartitionName& name, int64_t committed);
  void revoke(const PartitionName& name);
  /// The partition's offsets have started again.
  void reset(const PartitionName& name);
  /// If the partition is revoked just now, this is committed in case it comes back.
  void acknowledge(const PartitionName& name, int64_t offset);

  void send_if_idle(const Client& client);
  void send(const Client& client);
  /// For librdkafka's commit callback.
  void note_answer(const Client& client, int error, const rd_kafka_topic_partition_list_s* list);

  [[nodiscard]] std::optional<Backlog> fault() const;

 private:
  struct Place {
    bool is_assigned = false;
    int64_t floor = -1;  // the group's offset when it was last assigned
    int64_t acknowledged = -1;
    bool owes_commit = false;
    std::optional<Backlog> fault;
  };

  std::map<PartitionName, Place> places_;
  int under_way_ = 0;
  std::chrono::steady_clock::time_point retry_at_;
};

}  // namespace lagline::kafka
