#pragma once

#include "pipeline/kafka/message.h"
#include "pipeline/kafka/prefetch.h"

struct rd_kafka_topic_s;

namespace lagline::kafka {

/// Reads what a topic holds now, for a command, with its partitions merged by time. It joins no group and commits
/// nothing. Only one thread may use it.
class TopicScanner final : public StreamReader {
 public:
  /// Waits for the brokers. The request needs a reporter. Throws Error, as reading does.
  TopicScanner(Properties properties, std::string topic, const ReadRequest& request, const Clock& clock, Amend amend);
  ~TopicScanner() override;

  bool read(Arena& arena, std::vector<StreamRecord>& records) override;
  bool await_more(const Cancelled& cancelled) override;
  [[nodiscard]] std::string position() const override { return {}; }
  [[nodiscard]] std::vector<ShardLag> lag(Instant /*now*/) const override { return {}; }
  [[nodiscard]] uint64_t unread() const override;

 private:
  struct Range {
    int64_t next;
    int64_t end;
  };

  Offsets find_partitions();
  /// True once it has the next message of every partition that has one.
  bool fetch_heads(int wait_ms);
  void take(FetchedMessage message);
  [[noreturn]] void give_up(std::string_view why);

  const std::string name_;
  const Instant start_;
  const Clock& clock_;
  const Amend amend_;
  std::map<int32_t, Range> unfinished_;  // by partition
  std::chrono::steady_clock::time_point last_progress_;
  std::vector<int32_t> without_head_;
  bool has_woken_ = false;  // since the last message came

  std::optional<Client> client_;
  std::unique_ptr<rd_kafka_topic_s, void (*)(rd_kafka_topic_s*)> topic_;
  std::multimap<int64_t, FetchedMessage> heads_;  // each partition's next message, by its timestamp
};

}  // namespace lagline::kafka
