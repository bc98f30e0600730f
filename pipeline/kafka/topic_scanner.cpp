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
      topic_(nullptr, rd_kafka_topic_destroy) {
  // Each partition has a queue of its own.
  properties.insert({"queued.max.messages.kbytes", "256"});
  Prefetch::limit(properties);
  properties.insert({"fetch.wait.max.ms", "100"});
  properties["enable.auto.commit"] = properties["auto.commit.enable"] = "false";
  properties["auto.offset.reset"] = "earliest";
  properties["enable.partition.eof"] = "true";
  client_.emplace(Client::Kind::Consumer, properties, *request.reporter, clock, [](rd_kafka_conf_t*) {});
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
    rd_kafka_consume_start(topic_.get(), name.second, first);
    without_head_.push_back(name.second);
  }
  last_progress_ = std::chrono::steady_clock::now();
}

TopicScanner::~TopicScanner() {
  heads_.clear();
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
  for (size_t bytes = 0; bytes < kBytesPerScan && fetch_heads(0) && !heads_.empty(); heads_.erase(heads_.begin())) {
    const rd_kafka_message_t& message = *heads_.begin()->second;
    const StreamRecord record = record_of(message, arena, clock_, amend_);
    if (records.size() > before && record.tag != records.back().tag) break;
    bytes += message.len + sizeof record;
    if (unfinished_.contains(message.partition)) without_head_.push_back(message.partition);
    // Producers' times need not rise.
    if (record.arrival >= start_) records.push_back(record);
  }
  return records.size() > before;
}

bool TopicScanner::await_more(const Cancelled& cancelled) {
  last_progress_ = std::chrono::steady_clock::now();
  while (!fetch_heads(100)) {
    if (cancelled()) return false;
    if (std::chrono::steady_clock::now() - last_progress_ > kScanTimeout) give_up("Kafka gives no answer");
  }
  return !heads_.empty();
}

bool TopicScanner::fetch_heads(int wait_ms) {
  while (!without_head_.empty()) {
    const int32_t partition = without_head_.back();
    if (wait_ms > 0 && !std::exchange(has_woken_, true)) Prefetch().wake(*client_, {{{name_, partition}, 0}});
    FetchedMessage message(rd_kafka_consume(topic_.get(), partition, wait_ms), rd_kafka_message_destroy);
    if (!message) return false;
    without_head_.pop_back();
    take(std::move(message));
  }
  return true;
}

void TopicScanner::take(FetchedMessage message) {
  const bool is_the_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_the_end) give_up(rd_kafka_message_errstr(message.get()));
  last_progress_ = std::chrono::steady_clock::now();
  has_woken_ = false;
  Range& range = unfinished_.at(message->partition);
  const bool is_wanted = !is_the_end && message->offset < range.end;
  range.next = message->offset + 1;
  if (is_the_end || range.next >= range.end) {
    rd_kafka_consume_stop(topic_.get(), message->partition);
    unfinished_.erase(message->partition);
  }
  const int64_t timestamp = rd_kafka_message_timestamp(message.get(), nullptr);
  if (is_wanted) heads_.emplace(timestamp, std::move(message));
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
