#pragma once

#include <thread>

#include "pipeline/kafka/message.h"
#include "pipeline/kafka/offset_committer.h"
#include "pipeline/kafka/prefetch.h"
#include "pipeline/kafka/topics.h"

struct rd_kafka_consumer_group_metadata_s;

namespace lagline::kafka {

/// Reads topics as one member of a consumer group. The group's offsets move only by acknowledge(), or by the
/// transactions of a TransactionalProducer.
///
/// Messages have a queue of their own, which only read() empties, and fetching pauses while it is full. A thread of the
/// reader's own serves the group, so a reader under back pressure holds up no rebalance. Another asks the brokers what
/// librdkafka does not tell.
class GroupReader final : public StreamReader {
 public:
  /// The request needs a reporter. Throws Error.
  GroupReader(Properties properties, Topics topics, const ReadRequest& request, const Clock& clock, Amend amend);
  ~GroupReader() override;

  bool read(Arena& arena, std::vector<StreamRecord>& records) override;
  bool await_more(const Cancelled& cancelled) override;
  [[nodiscard]] std::string position() const override;
  void close() override;
  void acknowledge(const std::string& position) override;
  [[nodiscard]] std::vector<ShardLag> lag(Instant now) const override;
  [[nodiscard]] uint64_t unread() const override;
  [[nodiscard]] std::optional<Backlog> fault() const override;

  // For transactions. They need a rebalance to revoke all partitions.

  /// A member in one generation of its group.
  using Membership = std::shared_ptr<rd_kafka_consumer_group_metadata_s>;
  /// That in which position() was reached, or null if it is over.
  [[nodiscard]] Membership membership() const;
  /// True from a revocation until restart(). Meanwhile it reads nothing.
  [[nodiscard]] bool must_restart() const { return must_restart_; }
  /// Forgets what it has read, so that it goes on from the group's offsets.
  void restart();
  [[nodiscard]] const std::string& group() const { return group_; }
  [[nodiscard]] const Client& client() const { return *client_; }

 private:
  /// What is known of a partition since it was last assigned. An offset is negative until it is known.
  struct Assignment {
    int64_t expected = -1;  // of the next message from librdkafka
    int64_t first = -1;     // these two are from the last probe
    int64_t end = -1;
    bool has_fetched = false;
    Instant skip_before = Instant::min();
    std::optional<Backlog> fetch_fault;
  };
  struct Partition {
    std::optional<Assignment> assigned;
    /// The offset after the last message read. Earlier ones come again after a rebalance, but are in open windows.
    int64_t next = -1;
    Instant last_arrival;
    mutable Instant caught_up;  // when it was last seen to have nothing unread
  };

  // On the group's thread.
  void serve_group(const std::stop_token& stop);
  void update_subscription();
  void note_group_error(const rd_kafka_message_s& error);
  void take_partitions(rd_kafka_topic_partition_list_s& list);
  void give_up_partitions(rd_kafka_topic_partition_list_s& list);

  // On the prober's.
  void probe(const std::stop_token& stop);
  bool refresh_topics();
  [[nodiscard]] bool may_be_behind() const;
  void refresh_first_offsets();

  // On the reader's.
  FetchedMessage next_message();
  void check_timestamp_type(const rd_kafka_message_s& message);
  bool is_at_the_end();

  // On any.
  bool refresh_end_offsets();
  [[nodiscard]] Offsets assigned_partitions() const;

  // With the mutex held.
  bool accept(const rd_kafka_message_s& message);
  void check_for_reset(const PartitionName& name, Partition& partition, int64_t offset);
  [[nodiscard]] int64_t unread_in(const PartitionName& name, const Partition& partition) const;

  const Topics topics_;
  const bool is_transactional_;
  const Instant start_;
  Reporter& reporter_;
  const Clock& clock_;
  const Amend amend_;
  std::string group_;
  Duration request_timeout_;
  bool owes_timestamp_warning_;
  Prefetch prefetch_;
  std::atomic<bool> is_closed_ = false;

  mutable std::mutex mutex_;
  std::map<PartitionName, Partition> partitions_;
  std::optional<TopicNames> wanted_;  // nothing until the patterns have been matched
  TopicNames subscribed_;
  std::optional<Instant> joining_since_;  // nothing while it is a member
  std::optional<Backlog> group_fault_;    // since it last joined
  OffsetCommitter committer_;
  Membership membership_;
  std::atomic<bool> must_restart_ = false;

  std::optional<Client> client_;
  Queue messages_;
  FetchedMessage held_;  // taken, but left for the next read
  std::jthread group_thread_;
  std::jthread prober_;
};

}  // namespace lagline::kafka
