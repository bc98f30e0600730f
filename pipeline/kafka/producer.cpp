#include "pipeline/kafka/producer.h"

#include <librdkafka/rdkafka.h>

namespace lagline::kafka {
namespace {

constexpr int kPollMs = 100;
constexpr int kMetadataMs = 2000;
/// If no message of a chunk was delivered yet, giving up causes no duplicates and lets the buffer report the error.
constexpr Duration kFirstDeliveryTimeout = std::chrono::seconds(3);

bool is_about_the_record(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
         error == RD_KAFKA_RESP_ERR_INVALID_RECORD || error == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP ||
         error == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ||
         error == RD_KAFKA_RESP_ERR__INVALID_ARG;
}

/// A broker's own codes are the positive ones.
[[noreturn]] void fail_with(rd_kafka_resp_err_t error) {
  const std::string why = fmt::format("Kafka fails ({})", rd_kafka_err2str(error));
  if (error > 0 || error == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC) throw Refused(why);
  throw Error(why);
}

}  // namespace

uint64_t Producer::send(Chunk& chunk, const std::function<void(const Produce&)>& write) {
  const std::lock_guard lock(mutex_);
  if (!client_) {
    client_.emplace(Client::Kind::Producer, properties_, reporter_, clock_, [](rd_kafka_conf_t* conf) {
      rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* client) {
        auto& self = *static_cast<Producer*>(static_cast<Client*>(client)->owner);
        const uint64_t place = *static_cast<const uint64_t*>(message->_private);
        --self.unreported_;
        if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
          ++self.delivered_;
          self.chunk_->mark_delivered(place);
        } else if (is_about_the_record(message->err)) {
          self.chunk_->mark_refused(place, rd_kafka_err2str(message->err));
        } else {
          self.failure_ = message->err;
        }
      });
    });
    client_->owner = this;
  }
  began_ = std::chrono::steady_clock::now();
  partition_counts_.clear();
  chunk_ = &chunk;
  places_.clear();
  unreported_ = delivered_ = 0;
  failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  try {
    write([&](const ProducerRecord& message) { produce(message, chunk); });
    while (unreported_ > 0) await_reports(chunk);
    if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) fail_with(static_cast<rd_kafka_resp_err_t>(failure_));
  } catch (...) {
    // Otherwise its queued messages would be delivered in addition to the retry.
    client_.reset();
    throw;
  }
  client_->note_success();
  return delivered_;
}

void Producer::produce(const ProducerRecord& message, Chunk& chunk) {
  const int32_t partition = message.partition       ? *message.partition
                            : message.partition_key ? partition_for(message.topic, *message.partition_key)
                                                    : RD_KAFKA_PARTITION_UA;
  std::vector<rd_kafka_vu_t> parts;
  const auto add = [&](rd_kafka_vtype_t type) -> auto& { return parts.emplace_back(rd_kafka_vu_t{.vtype = type}).u; };
  const auto add_bytes = [&](rd_kafka_vtype_t type, std::string_view bytes) {
    add(type).mem = {const_cast<char*>(bytes.empty() ? "" : bytes.data()), bytes.size()};
  };
  add(RD_KAFKA_VTYPE_TOPIC).cstr = message.topic.c_str();
  add(RD_KAFKA_VTYPE_PARTITION).i32 = partition;
  add(RD_KAFKA_VTYPE_OPAQUE).ptr = &places_.emplace_back(places_.size());
  add(RD_KAFKA_VTYPE_MSGFLAGS).i = RD_KAFKA_MSG_F_COPY;
  add_bytes(RD_KAFKA_VTYPE_VALUE, message.value);
  if (message.key) add_bytes(RD_KAFKA_VTYPE_KEY, *message.key);
  if (message.time) add(RD_KAFKA_VTYPE_TIMESTAMP).i64 = epoch_millis(*message.time);
  std::vector<std::string> names;
  names.reserve(message.headers.size());
  for (const auto& [name, value] : message.headers) {
    add(RD_KAFKA_VTYPE_HEADER).header = {names.emplace_back(name).c_str(), value.data(), std::ssize(value)};
  }

  for (;; await_reports(chunk)) {
    const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> error(
        rd_kafka_produceva(client_->handle(), parts.data(), parts.size()), rd_kafka_error_destroy);
    const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) continue;
    if (!error) {
      ++unreported_;
    } else if (is_about_the_record(code)) {
      chunk.mark_refused(places_.back(), rd_kafka_err2str(code));
    } else {
      // The rest may be for other topics.
      failure_ = code;
    }
    return;
  }
}

/// librdkafka hashes only a message's own key, so this does the same for another.
int32_t Producer::partition_for(const std::string& topic, std::string_view key) {
  const std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> handle(
      rd_kafka_topic_new(client_->handle(), topic.c_str(), nullptr), rd_kafka_topic_destroy);
  if (!handle) return RD_KAFKA_PARTITION_UA;
  int32_t& count = partition_counts_[topic];
  if (count == 0) {
    const rd_kafka_metadata_t* metadata = nullptr;
    rd_kafka_resp_err_t error = rd_kafka_metadata(client_->handle(), 0, handle.get(), &metadata, kMetadataMs);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      count = metadata->topics[0].partition_cnt;
      error = metadata->topics[0].err;
      rd_kafka_metadata_destroy(metadata);
    }
    if (count == 0) fail("Kafka names no partition of {} ({})", topic, rd_kafka_err2str(error));
  }
  const auto chosen = properties_.find("partitioner");
  const bool is_murmur = chosen != properties_.end() && chosen->second.starts_with("murmur2");
  const auto partitioner = is_murmur ? rd_kafka_msg_partitioner_murmur2 : rd_kafka_msg_partitioner_consistent;
  return partitioner(handle.get(), key.data(), key.size(), count, nullptr, nullptr);
}

void Producer::await_reports(Chunk& chunk) {
  // Flushing, unlike polling, ends the wait for more messages to share a batch.
  rd_kafka_flush(client_->handle(), kPollMs);
  if (unreported_ == 0) return;
  const std::optional<Backlog> trouble = client_->trouble();
  if (chunk.is_cancelled()) fail("{} before lagline had to stop", trouble ? trouble->why : "Kafka gave no answer");
  if (trouble && delivered_ == 0 && std::chrono::steady_clock::now() - began_ > kFirstDeliveryTimeout) {
    throw Error(trouble->why);
  }
}

void Producer::close() {
  const std::lock_guard lock(mutex_);
  client_.reset();
}

}  // namespace lagline::kafka
