#include "pipeline/kafka/producer.h"

#include <librdkafka/rdkafka.h>

#include "formats/text.h"

namespace lagline::kafka {
namespace {

constexpr int kPollMs = 100;
constexpr int kMetadataMs = 2000;
/// While no message of a chunk has left, giving up causes no duplicates and lets the buffer report the error.
constexpr Duration kFirstTransmissionTimeout = std::chrono::seconds(3);
constexpr int64_t kDefaultBatchSize = 1'000'000;
constexpr int64_t kSmallestBatchSize = 16 << 10;
constexpr int16_t kProduceRequest = 0;

/// No broker could be reached. The client is as good as a new one, and may be half way to connecting.
class NotTransmitted : public Error {
 public:
  using Error::Error;
};

bool is_about_size(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

/// A broker gives these to every record of a batch.
bool is_about_the_batch(rd_kafka_resp_err_t error) {
  return is_about_size(error) || error == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
         error == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP;
}

bool is_about_the_record(rd_kafka_resp_err_t error) {
  return is_about_the_batch(error) || error == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION ||
         error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION || error == RD_KAFKA_RESP_ERR__INVALID_ARG;
}

/// Sets `flag` whenever the client has written a produce request to a broker.
void watch_transmissions(rd_kafka_conf_t* conf, std::atomic<bool>& flag) {
  const auto on_new = [](rd_kafka_t* handle, const rd_kafka_conf_t*, void* opaque, char*, size_t) {
    const auto on_sent = [](rd_kafka_t*, int, const char*, int32_t, int16_t request, int16_t, int32_t, size_t,
                            void* sent) {
      if (request == kProduceRequest) *static_cast<std::atomic<bool>*>(sent) = true;
      return RD_KAFKA_RESP_ERR_NO_ERROR;
    };
    return rd_kafka_interceptor_add_on_request_sent(handle, "lagline", on_sent, opaque);
  };
  rd_kafka_conf_interceptor_add_on_new(conf, "lagline", on_new, &flag);
}

/// A broker's own codes are the positive ones.
[[noreturn]] void fail_with(rd_kafka_resp_err_t error) {
  const std::string why = fmt::format("Kafka fails ({})", rd_kafka_err2str(error));
  if (error > 0 || error == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC) throw Refused(why);
  throw Error(why);
}

}  // namespace

int enqueue(const Client& client, const ProducerRecord& message, int32_t partition, void* opaque) {
  constexpr size_t kPartsBesideHeaders = 7;
  std::vector<rd_kafka_vu_t> parts;
  parts.reserve(kPartsBesideHeaders + message.headers.size());
  const auto add = [&](rd_kafka_vtype_t type) -> auto& { return parts.emplace_back(rd_kafka_vu_t{.vtype = type}).u; };
  const auto add_bytes = [&](rd_kafka_vtype_t type, std::string_view bytes) {
    add(type).mem = {const_cast<char*>(bytes.empty() ? "" : bytes.data()), bytes.size()};
  };
  add(RD_KAFKA_VTYPE_TOPIC).cstr = message.topic.c_str();
  add(RD_KAFKA_VTYPE_PARTITION).i32 = partition;
  add(RD_KAFKA_VTYPE_OPAQUE).ptr = opaque;
  add(RD_KAFKA_VTYPE_MSGFLAGS).i = RD_KAFKA_MSG_F_COPY;
  add_bytes(RD_KAFKA_VTYPE_VALUE, message.value);
  if (message.key) add_bytes(RD_KAFKA_VTYPE_KEY, *message.key);
  if (message.time) add(RD_KAFKA_VTYPE_TIMESTAMP).i64 = epoch_millis(*message.time);
  std::vector<std::string> names;
  names.reserve(message.headers.size());
  for (const auto& [name, value] : message.headers) {
    add(RD_KAFKA_VTYPE_HEADER).header = {names.emplace_back(name).c_str(), value.data(), std::ssize(value)};
  }
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> error(
      rd_kafka_produceva(client.handle(), parts.data(), parts.size()), rd_kafka_error_destroy);
  return rd_kafka_error_code(error.get());
}

uint64_t Producer::send(Chunk& chunk, const std::function<void(const Produce&)>& write) {
  const std::lock_guard lock(mutex_);
  if (!client_) connect();
  began_ = std::chrono::steady_clock::now();
  partition_counts_.clear();
  chunk_ = &chunk;
  places_.clear();
  suspects_.clear();
  has_transmitted_ = sends_singly_ = batch_was_too_large_ = false;
  unreported_ = delivered_ = 0;
  failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  try {
    send_all(write);
    const uint64_t delivered_at_once = delivered_;
    resend_refused_batches(write);
    client_->note_success();
    if (batch_was_too_large_ && delivered_ > delivered_at_once) shrink_batches();
    if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) fail_with(static_cast<rd_kafka_resp_err_t>(failure_));
  } catch (const NotTransmitted&) {
    throw;
  } catch (...) {
    // Otherwise its queued messages would be delivered in addition to the retry. This also ends a fatal error.
    client_.reset();
    throw;
  }
  return delivered_;
}

void Producer::connect() {
  client_.emplace(Client::Kind::Producer, properties_, reporter_, clock_, [this](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* client) {
      static_cast<Producer*>(static_cast<Client*>(client)->owner)
          ->note_report(*static_cast<const uint64_t*>(message->_private), message->err);
    });
    watch_transmissions(conf, has_transmitted_);
  });
  client_->owner = this;
}

void Producer::note_report(uint64_t place, int error) {
  const auto code = static_cast<rd_kafka_resp_err_t>(error);
  --unreported_;
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    ++delivered_;
    chunk_->mark_delivered(place);
  } else if (is_about_the_batch(code) && !sends_singly_) {
    suspects_.insert(place);
    batch_was_too_large_ |= is_about_size(code);
  } else if (is_about_the_record(code)) {
    chunk_->mark_refused(place, rd_kafka_err2str(code));
  } else {
    failure_ = code;
  }
}

void Producer::send_all(const Write& write) {
  try {
    write([&](const ProducerRecord& message) { produce(message, places_.size()); });
  } catch (const Error&) {
    // The retry would repeat what is on its way.
    await_all_reports();
    throw;
  }
  await_all_reports();
}

/// Sends them in ever smaller groups. Only a record that is refused alone is at fault.
void Producer::resend_refused_batches(const Write& write) {
  for (size_t group = suspects_.size(); !suspects_.empty();) {
    group = (std::min(group, suspects_.size()) + 3) / 4;
    sends_singly_ = group == 1;
    const std::set<uint64_t> wanted = std::exchange(suspects_, {});
    places_.clear();
    uint64_t next_place = 0;
    write([&](const ProducerRecord& message) {
      const uint64_t place = next_place++;
      if (!wanted.contains(place)) return;
      produce(message, place);
      if (places_.size() % group == 0) await_all_reports();
    });
    await_all_reports();
  }
}

/// Records that are sent again arrive out of order, so later chunks should fit at once.
void Producer::shrink_batches() {
  const auto given = properties_.find("batch.size");
  const int64_t size =
      (given != properties_.end() ? parse_integer(given->second) : std::nullopt).value_or(kDefaultBatchSize);
  if (size <= kSmallestBatchSize) return;
  const int64_t smaller = std::max(size / 4, kSmallestBatchSize);
  reporter_.log(LogLevel::Info, "Kafka has refused a batch as too large, so batch.size is now {}", smaller);
  properties_["batch.size"] = std::to_string(smaller);
  client_.reset();
}

void Producer::produce(const ProducerRecord& message, uint64_t place) {
  const int32_t partition = message.partition       ? *message.partition
                            : message.partition_key ? partition_for(message.topic, *message.partition_key)
                                                    : RD_KAFKA_PARTITION_UA;
  uint64_t& opaque = places_.emplace_back(place);
  for (;; await_reports()) {
    const auto code = static_cast<rd_kafka_resp_err_t>(enqueue(*client_, message, partition, &opaque));
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) continue;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ++unreported_;
    } else if (is_about_the_record(code)) {
      chunk_->mark_refused(place, rd_kafka_err2str(code));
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

void Producer::await_reports() {
  // Flushing, unlike polling, ends the wait for more messages to share a batch.
  rd_kafka_flush(client_->handle(), kPollMs);
  if (unreported_ == 0) return;
  const std::optional<Backlog> trouble = client_->trouble();
  if (chunk_->is_cancelled()) fail("{} before lagline had to stop", trouble ? trouble->why : "Kafka gave no answer");
  // A broker may have stored what has left. Only this client can repeat it under the same producer id.
  if (!trouble || has_transmitted_ || std::chrono::steady_clock::now() - began_ < kFirstTransmissionTimeout) return;
  rd_kafka_purge(client_->handle(), RD_KAFKA_PURGE_F_QUEUE);
  rd_kafka_flush(client_->handle(), kPollMs);
  if (unreported_ == 0) throw NotTransmitted(trouble->why);
}

void Producer::await_all_reports() {
  while (unreported_ > 0) await_reports();
}

void Producer::close() {
  const std::lock_guard lock(mutex_);
  client_.reset();
}

}  // namespace lagline::kafka
