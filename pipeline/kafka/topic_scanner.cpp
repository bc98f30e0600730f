#include "pipeline/kafka/topic_scanner.h"

#include <librdkafka/rdkafka.h>

#include "formats/text.h"

namespace lagline::kafka {
namespace {

constexpr Duration kScanTimeout = std::chrono::seconds(30);
constexpr size_t kBytesPerScan = 128 << 10;

}  // namespace

TopicScanner::TopicScanner(Properties properties, std::string topic, const ReadRequest& request, const Clock& clock,
                           Amend amend)
    : name_(std::move(topic)),
      start_(request.start),
      clock_(clock),
      amend_(std::move(amend)),
      topic_(nullptr, rd_kafka_topic_destroy),
      messages_(nullptr, rd_kafka_queue_destroy),
      held_(nullptr, rd_kafka_message_destroy) {
  Prefetch::limit(properties);
  properties.insert({"fetch.wait.max.ms", "100"});
  properties["enable.auto.commit"] = properties["auto.commit.enable"] = "false";
  properties["auto.offset.reset"] = "earliest";
  properties["enable.partition.eof"] = "true";
  client_.emplace(Client::Kind::Consumer, properties, *request.reporter, clock, [](rd_kafka_conf_t*) {});
  messages_.reset(rd_kafka_queue_new(client_->handle()));
  topic_.reset(rd_kafka_topic_new(client_->handle(), name_.c_str(), nullptr));
  if (!topic_) give_up(rd_kafka_err2str(rd_kafka_last_error()));

  const Offsets partitions = find_partitions();
  const auto search = [&](int64_t time) {
    const Result<Offsets> found = offsets_at(*client_, partitions, time, kScanTimeout);
    if (!found) give_up(found.reason());
    return *found;
  };
  const Offsets ends = search(kEndOffset);
  for (const auto& [name, first] : search(start_ > Instant() ? epoch_millis(start_) : kFirstOffset)) {
    if (first < 0 || first >= ends.at(name)) continue;
    unfinished_[name.second] = {first, ends.at(name)};
    // It fails only for a negative partition or offset.
    rd_kafka_consume_start_queue(topic_.get(), name.second, first, messages_.get());
  }
  last_progress_ = std::chrono::steady_clock::now();
}

TopicScanner::~TopicScanner() {
  held_.reset();
  for (const auto& [partition, range] : unfinished_) rd_kafka_consume_stop(topic_.get(), partition);
}

Offsets TopicScanner::find_partitions() {
  constexpr int kAttemptMs = 3000;
  const auto deadline = std::chrono::steady_clock::now() + kScanTimeout;
  const rd_kafka_metadata_t* answer = nullptr;
  while (const rd_kafka_resp_err_t error = rd_kafka_metadata(client_->handle(), 0, topic_.get(), &answer, kAttemptMs)) {
    rd_kafka_poll(client_->handle(), 100);
    if (client_->is_cut_off() || std::chrono::steady_clock::now() > deadline) give_up(rd_kafka_err2str(error));
  }
  const std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> metadata(
      answer, rd_kafka_metadata_destroy);
  Offsets partitions;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR) give_up(rd_kafka_err2str(topic.err));
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt))
      partitions[{name_, partition.id}] = 0;
  }
  return partitions;
}

bool TopicScanner::read(Arena& arena, std::vector<StreamRecord>& records) {
  const size_t before = records.size();
  for (size_t bytes = 0; bytes < kBytesPerScan && (held_ || (held_ = next_message(0))); held_.reset()) {
    const StreamRecord record = record_of(*held_, arena, clock_, amend_);
    if (records.size() > before && record.tag != records.back().tag) break;
    bytes += held_->len + sizeof record;
    // Producers' times need not rise.
    if (record.arrival >= start_) records.push_back(record);
  }
  return records.size() > before;
}

bool TopicScanner::await_more(const Cancelled& cancelled) {
  last_progress_ = std::chrono::steady_clock::now();
  while (!held_ && !unfinished_.empty() && !cancelled()) {
    held_ = next_message(100);
    if (std::chrono::steady_clock::now() - last_progress_ > kScanTimeout) give_up("Kafka gives no answer");
  }
  return held_ != nullptr;
}

FetchedMessage TopicScanner::next_message(int wait_ms) {
  for (;; wait_ms = 0) {
    if (prefetch_.is_due()) {
      Offsets partitions;
      for (const auto& [partition, range] : unfinished_) partitions[{name_, partition}] = 0;
      prefetch_.wake(*client_, partitions);
    }
    FetchedMessage message(rd_kafka_consume_queue(messages_.get(), wait_ms), rd_kafka_message_destroy);
    if (!message) return message;
    const bool is_the_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_the_end) give_up(rd_kafka_message_errstr(message.get()));
    last_progress_ = std::chrono::steady_clock::now();
    prefetch_.note_taken(message->len);
    const auto range = unfinished_.find(message->partition);
    if (range == unfinished_.end()) continue;
    const bool is_wanted = !is_the_end && message->offset < range->second.end;
    range->second.next = message->offset + 1;
    if (is_the_end || range->second.next >= range->second.end) {
      rd_kafka_consume_stop(topic_.get(), range->first);
      unfinished_.erase(range);
    }
    if (is_wanted) return message;
  }
}

uint64_t TopicScanner::unread() const {
  uint64_t total = 0;
  for (const auto& [partition, range] : unfinished_) total += range.end - range.next;
  return total;
}

void TopicScanner::give_up(std::string_view why) {
  // This logs the connections' errors, which say more.
  rd_kafka_poll(client_->handle(), 0);
  fail("cannot read topic {}: {}", printable(name_), printable(why, 500));
}

}  // namespace lagline::kafka
