#pragma once

#include <thread>

#include "pipeline/kafka/message.h"
#include "pipeline/kafka/offsets.h"
#include "pipeline/stream/broadcast.h"

struct rd_kafka_topic_s;

namespace lagline::kafka {

/// A Broadcast through the first partition of a topic, which every daemon reads from its end, in no group. A message's
/// key names the stream's topic and the consumer, so that several reports can use one topic.
class TopicBroadcast final : public Broadcast {
 public:
  /// The request needs a reporter and a waker. Throws Error.
  TopicBroadcast(const Properties& properties, const std::string& topic, const std::string& stream_topic,
                 const ReadRequest& request, const Clock& clock);
  ~TopicBroadcast() override;

  void send(std::string_view message) override;
  std::vector<std::string> receive() override;
  [[nodiscard]] size_t shard_count() const override { return shard_count_; }
  [[nodiscard]] std::optional<std::string> fault() const override;

 private:
  using Topic = std::unique_ptr<rd_kafka_topic_s, void (*)(rd_kafka_topic_s*)>;

  static Topic open_topic(const Client& client, const std::string& name);
  void run(const std::stop_token& stop);
  void take(const rd_kafka_message_s& message);
  void note_error(std::string_view why);

  const std::string name_;
  const std::string key_;
  const Waker& waker_;
  std::atomic<size_t> shard_count_ = 0;

  mutable std::mutex mutex_;
  std::vector<std::string> received_;
  size_t received_bytes_ = 0;
  std::optional<Backlog> fault_;
  std::chrono::steady_clock::time_point last_error_;

  Client producer_;
  Client consumer_;
  Topic to_write_;
  Topic to_read_;
  Topic stream_topic_;
  std::jthread thread_;
};

}  // namespace lagline::kafka
