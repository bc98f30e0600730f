#pragma once

#include <thread>

#include "pipeline/kafka/message.h"
#include "pipeline/kafka/prefetch.h"
#include "pipeline/kafka/topics.h"

namespace lagline::kafka {

/// Reads topics as one member of a consumer group. The group's offsets move only by acknowledge().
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

 private:
  /// What is known of a partition since it was last assigned. An offset is negative until it is known.
  struct Assignment {
    int64_t expected = -1;  // of the next message from librdkafka
    int64_t first = -1;     // these two are from the last probe
    int64_t end = -1;
    int64_t acknowledged = -1;
    bool owes_commit = false;
    bool has_fetched = false;
    Instant skip_before = Instant::min();
    std::optional<Backlog> fetch_fault;
    std::optional<Backlog> commit_fault;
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
  Commits choose_starts(const Offsets& partitions);
  Offsets search_for_start(const Offsets& partitions);
  template <class Answer>
  std::optional<Answer> ask(int tries, const std::function<Result<Answer>(Duration)>& request);
  void note_commit(int error, const rd_kafka_topic_partition_list_s* list);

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
  void send_commits_if_idle();
  void send_commits();
  [[nodiscard]] int64_t unread_in(const PartitionName& name, const Partition& partition) const;

  const Topics topics_;
  const Instant start_;
  Reporter& reporter_;
  const Clock& clock_;
  const Amend amend_;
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
  int commits_under_way_ = 0;
  std::chrono::steady_clock::time_point commit_retry_at_;

  std::optional<Client> client_;
  Queue messages_;
  FetchedMessage held_;  // taken, but left for the next read
  std::jthread group_thread_;
  std::jthread prober_;
};

}  // namespace lagline::kafka
