#pragma once

#include <thread>

#include "pipeline/kafka/client.h"
#include "pipeline/stream/stream.h"

struct rd_kafka_message_s;
struct rd_kafka_topic_partition_list_s;

namespace lagline::kafka {

/// Reads topics as one member of a consumer group. Partitions are shards, offsets are indexes, and a message's tag is
/// its topic. The group's offsets move only by acknowledge().
class GroupReader final : public StreamReader {
 public:
  struct Header {
    std::string_view name;
    std::string_view value;
  };
  /// May change a record by its message's headers, which lie in `arena` too.
  using Amend = std::function<void(StreamRecord&, std::span<const Header>, Arena& arena)>;

  /// A topic that starts with ^ is a regular expression. The request needs a reporter. Throws Error.
  GroupReader(Properties properties, const std::vector<std::string>& topics, const ReadRequest& request,
              const Clock& clock, Amend amend);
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
  using Message = std::unique_ptr<rd_kafka_message_s, void (*)(rd_kafka_message_s*)>;
  using PartitionName = std::pair<std::string, int32_t>;
  using Offsets = std::map<PartitionName, int64_t>;

  struct Partition {
    bool is_assigned = false;
    int64_t next = -1;          // the offset after the last message read, if any was
    int64_t acknowledged = -1;  // the offset last committed to the group
    int64_t known_until = -1;   // after a rebalance, messages before this are already in open windows
    Instant skip_before = Instant::min();
    Instant last_arrival;
    mutable Instant caught_up;  // when it was last seen to have nothing unread
  };

  void rebalance(bool assigns, rd_kafka_topic_partition_list_s* list);
  void choose_starts(rd_kafka_topic_partition_list_s* list);
  Message next_message(int wait_ms);
  bool accept(const rd_kafka_message_s& message);
  StreamRecord record_of(const rd_kafka_message_s& message, Arena& arena);
  void commit(const Offsets& offsets);
  /// Nothing if a broker does not answer.
  [[nodiscard]] std::optional<bool> has_unread_at_brokers() const;
  [[nodiscard]] bool brokers_have_the_topics() const;
  void watch_for_recovery(const std::stop_token& stop);
  [[nodiscard]] int64_t unread_in(const PartitionName& name, const Partition& partition) const;

  const std::vector<std::string> topics_;
  const Instant start_;
  const Waker* waker_;
  Reporter& reporter_;
  const Clock& clock_;
  const Amend amend_;
  bool owes_timestamp_warning_;
  bool has_joined_ = false;
  bool is_closed_ = false;

  mutable std::mutex mutex_;
  std::map<PartitionName, Partition> partitions_;
  std::optional<Client> client_;
  Message held_;  // taken, but left for the next read
  std::jthread prober_;
};

}  // namespace lagline::kafka
