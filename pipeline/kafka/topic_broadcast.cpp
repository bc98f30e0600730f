#include "pipeline/kafka/topic_broadcast.h"

#include <librdkafka/rdkafka.h>

#include "formats/text.h"
#include "pipeline/os/waker.h"

namespace lagline::kafka {
namespace {

constexpr int32_t kBroadcastPartition = 0;
constexpr size_t kMaxBroadcastBytes = 32 << 20;  // of one message before compression, and of all that wait
constexpr int kBroadcastPollMs = 100;
constexpr int kBroadcastMetadataMs = 1000;
constexpr Duration kMetadataInterval = std::chrono::seconds(5);
constexpr Duration kFaultLifetime = std::chrono::seconds(15);

Properties for_broadcasting(Properties properties) {
  // A message that is late is of no use, and one that comes twice does no harm.
  properties["enable.idempotence"] = "false";
  properties["message.timeout.ms"] = "10000";
  properties["linger.ms"] = "0";
  properties["compression.codec"] = "zstd";
  properties["message.max.bytes"] = std::to_string(kMaxBroadcastBytes);
  return properties;
}

Properties for_listening(Properties properties) {
  properties["enable.auto.commit"] = properties["auto.commit.enable"] = "false";
  properties["auto.offset.reset"] = "latest";
  properties["enable.partition.eof"] = "false";
  return properties;
}

/// 0 if Kafka does not say.
size_t count_partitions(const Client& client, rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* answer = nullptr;
  if (rd_kafka_metadata(client.handle(), 0, topic, &answer, kBroadcastMetadataMs) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return 0;
  const size_t count = answer->topic_cnt == 1 ? answer->topics->partition_cnt : 0;
  rd_kafka_metadata_destroy(answer);
  return count;
}

}  // namespace

TopicBroadcast::TopicBroadcast(const Properties& properties, const std::string& topic, const std::string& stream_topic,
                               const ReadRequest& request, const Clock& clock)
    : name_(topic),
      key_(stream_topic + '/' + request.consumer),
      waker_(*request.waker),
      producer_(Client::Kind::Producer, for_broadcasting(properties), *request.reporter, clock,
                [](rd_kafka_conf_t* conf) {
                  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
                    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
                    static_cast<TopicBroadcast*>(message->_private)->note_error(rd_kafka_err2str(message->err));
                  });
                }),
      consumer_(Client::Kind::Consumer, for_listening(properties), *request.reporter, clock, [](rd_kafka_conf_t*) {}),
      to_write_(open_topic(producer_, topic)),
      to_read_(open_topic(consumer_, topic)),
      stream_topic_(open_topic(consumer_, stream_topic)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

TopicBroadcast::~TopicBroadcast() {
  thread_ = {};
  // The last message may spare another daemon from repeating rows.
  rd_kafka_flush(producer_.handle(), 5 * kBroadcastPollMs);
}

TopicBroadcast::Topic TopicBroadcast::open_topic(const Client& client, const std::string& name) {
  Topic topic(rd_kafka_topic_new(client.handle(), name.c_str(), nullptr), rd_kafka_topic_destroy);
  if (!topic) fail("cannot use topic {}: {}", printable(name), rd_kafka_err2str(rd_kafka_last_error()));
  return topic;
}

void TopicBroadcast::send(std::string_view message) {
  std::string bytes(message);
  if (rd_kafka_produce(to_write_.get(), kBroadcastPartition, RD_KAFKA_MSG_F_COPY, bytes.data(), bytes.size(),
                       key_.data(), key_.size(), this) != 0)
    note_error(rd_kafka_err2str(rd_kafka_last_error()));
}

std::vector<std::string> TopicBroadcast::receive() {
  const std::lock_guard lock(mutex_);
  received_bytes_ = 0;
  return std::exchange(received_, {});
}

std::optional<std::string> TopicBroadcast::fault() const {
  const std::lock_guard lock(mutex_);
  const bool is_recent = fault_ && std::chrono::steady_clock::now() - last_error_ < kFaultLifetime;
  return is_recent ? std::optional(fault_->why) : std::nullopt;
}

void TopicBroadcast::run(const std::stop_token& stop) {
  bool is_reading = false;
  std::chrono::steady_clock::time_point next_look;
  while (!stop.stop_requested()) {
    rd_kafka_poll(producer_.handle(), 0);
    rd_kafka_poll(consumer_.handle(), is_reading ? 0 : kBroadcastPollMs);
    if (const auto now = std::chrono::steady_clock::now(); now >= next_look) {
      // Started earlier, librdkafka would look for a missing topic only every few minutes.
      if (!is_reading && count_partitions(consumer_, to_read_.get()) > 0)
        is_reading = rd_kafka_consume_start(to_read_.get(), kBroadcastPartition, RD_KAFKA_OFFSET_END) == 0;
      if (const size_t count = count_partitions(consumer_, stream_topic_.get()); count > 0) {
        shard_count_ = count;
        if (!is_reading) note_error("it does not exist, or may not be read");
      }
      next_look = now + kMetadataInterval;
    }
    if (!is_reading) continue;
    const FetchedMessage message(rd_kafka_consume(to_read_.get(), kBroadcastPartition, kBroadcastPollMs),
                                 rd_kafka_message_destroy);
    if (message) take(*message);
  }
  if (is_reading) rd_kafka_consume_stop(to_read_.get(), kBroadcastPartition);
}

void TopicBroadcast::take(const rd_kafka_message_t& message) {
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) return note_error(rd_kafka_message_errstr(&message));
  if (std::string_view(static_cast<const char*>(message.key), message.key_len) != key_ || message.len == 0) return;
  const std::lock_guard lock(mutex_);
  if (received_bytes_ > kMaxBroadcastBytes) return;
  received_bytes_ += received_.emplace_back(static_cast<const char*>(message.payload), message.len).size();
  waker_.wake();
}

void TopicBroadcast::note_error(std::string_view why) {
  const std::lock_guard lock(mutex_);
  consumer_.report(fmt::format("topic {}: {}", name_, why), fault_);
  last_error_ = std::chrono::steady_clock::now();
}

}  // namespace lagline::kafka
