#include "pipeline/kafka/group_reader.h"

#include <librdkafka/rdkafka.h>

#include <condition_variable>

#include "pipeline/os/waker.h"

namespace lagline::kafka {
namespace {

using namespace std::chrono_literals;
using List = std::unique_ptr<rd_kafka_topic_partition_list_t, decltype(&rd_kafka_topic_partition_list_destroy)>;
using Queue = std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)>;

constexpr int kRequestMs = 3000;
constexpr int kProbeMs = 1000;
constexpr size_t kBytesPerRead = 128 << 10;
constexpr Duration kLongestWaitForTheEnd = 2min;

List new_list() { return {rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy}; }
std::span<rd_kafka_topic_partition_t> entries_of(rd_kafka_topic_partition_list_t* list) {
  return {list->elems, static_cast<size_t>(list->cnt)};
}
Queue queue_of(const Client& client) { return {rd_kafka_queue_get_consumer(client.handle()), rd_kafka_queue_destroy}; }
std::string_view view(const void* bytes, size_t size) { return {static_cast<const char*>(bytes), size}; }

}  // namespace

GroupReader::GroupReader(Properties properties, const std::vector<std::string>& topics, const ReadRequest& request,
                         const Clock& clock, Amend amend)
    : topics_(topics),
      start_(request.start == Instant::max() ? std::chrono::floor<std::chrono::milliseconds>(clock.now())
                                             : request.start),
      waker_(request.waker),
      reporter_(*request.reporter),
      clock_(clock),
      amend_(std::move(amend)),
      owes_timestamp_warning_(request.measures_hops),
      held_(nullptr, rd_kafka_message_destroy) {
  properties.insert(
      {{"group.id", request.consumer}, {"queued.max.messages.kbytes", "16384"}, {"session.timeout.ms", "10000"}});
  // To lose nothing, only lagline may commit offsets, and reading must never skip ahead.
  properties["enable.auto.commit"] = "false";
  properties["auto.offset.reset"] = "earliest";
  properties["enable.partition.eof"] = "true";
  client_.emplace(Client::Kind::Consumer, properties, reporter_, clock, [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_rebalance_cb(
        conf, [](rd_kafka_t*, rd_kafka_resp_err_t what, rd_kafka_topic_partition_list_t* list, void* client) {
          static_cast<GroupReader*>(static_cast<Client*>(client)->owner)
              ->rebalance(what == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS, list);
        });
    rd_kafka_conf_set_offset_commit_cb(
        conf, [](rd_kafka_t*, rd_kafka_resp_err_t error, rd_kafka_topic_partition_list_t*, void* client) {
          if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
          auto& self = *static_cast<GroupReader*>(static_cast<Client*>(client)->owner);
          const std::lock_guard lock(self.mutex_);
          for (auto& [name, partition] : self.partitions_) partition.acknowledged = -1;
        });
  });
  client_->owner = this;
  rd_kafka_poll_set_consumer(client_->handle());
  const auto wake = [](rd_kafka_t*, void* waker) { static_cast<const Waker*>(waker)->wake(); };
  if (waker_ != nullptr) rd_kafka_queue_cb_event_enable(queue_of(*client_).get(), wake, const_cast<Waker*>(waker_));
  const List wanted = new_list();
  for (const std::string& topic : topics)
    rd_kafka_topic_partition_list_add(wanted.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  if (const rd_kafka_resp_err_t error = rd_kafka_subscribe(client_->handle(), wanted.get())) {
    fail("cannot subscribe: {}", rd_kafka_err2str(error));
  }
  prober_ = std::jthread([this](const std::stop_token& stop) { watch_for_recovery(stop); });
}

GroupReader::~GroupReader() { close(); }

void GroupReader::rebalance(bool assigns, rd_kafka_topic_partition_list_s* list) {
  if (assigns) choose_starts(list);
  has_joined_ = assigns;
  rd_kafka_t* handle = client_->handle();
  if (std::string_view(rd_kafka_rebalance_protocol(handle)) == "COOPERATIVE") {
    has_joined_ = true;
    rd_kafka_error_t* error =
        assigns ? rd_kafka_incremental_assign(handle, list) : rd_kafka_incremental_unassign(handle, list);
    if (error != nullptr) rd_kafka_error_destroy(error);
  } else {
    rd_kafka_assign(handle, assigns ? list : nullptr);
  }
  if (!is_closed_) reporter_.log(LogLevel::Info, "{} {} partitions", assigns ? "was assigned" : "gave up", list->cnt);
  const std::lock_guard lock(mutex_);
  for (const rd_kafka_topic_partition_t& entry : entries_of(list)) {
    Partition& partition = partitions_[{entry.topic, entry.partition}];
    partition.is_assigned = assigns;
    partition.known_until = partition.next;
    partition.acknowledged = -1;
  }
}

/// A partition that the group has no offset for starts at the first message from `start_` on, or else at its oldest.
void GroupReader::choose_starts(rd_kafka_topic_partition_list_s* list) {
  if (start_ == Instant::min()) return;
  const List known(rd_kafka_topic_partition_list_copy(list), rd_kafka_topic_partition_list_destroy);
  if (rd_kafka_committed(client_->handle(), known.get(), kRequestMs) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const List fresh = new_list();
  for (const rd_kafka_topic_partition_t& entry : entries_of(known.get())) {
    if (entry.offset >= 0 || entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    rd_kafka_topic_partition_list_add(fresh.get(), entry.topic, entry.partition)->offset = epoch_millis(start_);
    const std::lock_guard lock(mutex_);
    partitions_[{entry.topic, entry.partition}].skip_before = start_;
  }
  if (fresh->cnt == 0 ||
      rd_kafka_offsets_for_times(client_->handle(), fresh.get(), kRequestMs) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return;
  for (const rd_kafka_topic_partition_t& entry : entries_of(fresh.get())) {
    int64_t low = 0;
    int64_t high = 0;
    const bool is_past_the_end = entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset < 0;
    // Messages may have come since the search, so it starts some way back and skips by their times.
    constexpr int64_t kMargin = 10'000;
    if (is_past_the_end)
      rd_kafka_query_watermark_offsets(client_->handle(), entry.topic, entry.partition, &low, &high, kRequestMs);
    const int64_t offset = is_past_the_end ? std::max(low, high - kMargin) : entry.offset;
    if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR)
      rd_kafka_topic_partition_list_set_offset(list, entry.topic, entry.partition, offset);
  }
}

bool GroupReader::read(Arena& arena, std::vector<StreamRecord>& records) {
  const size_t before = records.size();
  for (size_t bytes = 0; bytes < kBytesPerRead && (held_ || (held_ = next_message(0))); held_.reset()) {
    StreamRecord record = record_of(*held_, arena);
    if (records.size() > before && record.tag != records.back().tag) break;
    bytes += held_->len + sizeof record;
    records.push_back(record);
    const std::lock_guard lock(mutex_);
    Partition& partition = partitions_[{rd_kafka_topic_name(held_->rkt), held_->partition}];
    partition.next = held_->offset + 1;
    partition.last_arrival = record.arrival;
  }
  return records.size() > before;
}

GroupReader::Message GroupReader::next_message(int wait_ms) {
  for (;;) {
    Message message(rd_kafka_consumer_poll(client_->handle(), wait_ms), rd_kafka_message_destroy);
    // A poll that ran a callback may return nothing although more is queued, and no wake-up would follow.
    if (message ? accept(*message) : rd_kafka_queue_length(queue_of(*client_).get()) == 0) return message;
    wait_ms = 0;
  }
}

/// Returns false if this is not a message, or is not wanted.
bool GroupReader::accept(const rd_kafka_message_s& message) {
  const bool is_the_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_the_end) {
    client_->note_trouble(rd_kafka_message_errstr(&message));
    return false;
  }
  const PartitionName name{rd_kafka_topic_name(message.rkt), message.partition};
  std::unique_lock lock(mutex_);
  Partition& partition = partitions_[name];
  if (message.offset < partition.known_until) {
    int64_t low = 0;
    int64_t high = 0;
    rd_kafka_get_watermark_offsets(client_->handle(), name.first.c_str(), name.second, &low, &high);
    const bool has_shrunk = high >= 0 && high < partition.known_until;  // and so holds other messages now
    if (!has_shrunk) return false;
  }
  partition.known_until = -1;
  if (!is_the_end && rd_kafka_message_timestamp(&message, nullptr) < epoch_millis(partition.skip_before)) return false;
  partition.skip_before = Instant::min();
  const bool is_first = std::exchange(partition.next, message.offset) < 0;
  lock.unlock();
  // Commit now, so that the next reader starts here and not at its own "now".
  if (is_first) commit({{name, message.offset}});
  return !is_the_end;
}

StreamRecord GroupReader::record_of(const rd_kafka_message_s& message, Arena& arena) {
  rd_kafka_timestamp_type_t kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  const int64_t millis = rd_kafka_message_timestamp(&message, &kind);
  const Result<Instant> stamped = Moment::from_millis(millis).instant();
  const Instant arrival = millis >= 0 && stamped ? *stamped : clock_.now();
  const char* topic = rd_kafka_topic_name(message.rkt);
  if (kind != RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME && std::exchange(owes_timestamp_warning_, false)) {
    reporter_.log(LogLevel::Warn,
                  "topic {} keeps its producers' times, so the way into Kafka counts towards stream_to_query; give the "
                  "topic message.timestamp.type=LogAppendTime",
                  topic);
  }
  StreamRecord record{Value::text(arena.copy(view(message.payload, message.len))),
                      arrival,
                      arrival,
                      arena.copy(topic),
                      arena.copy(view(message.key, message.key_len)),
                      static_cast<uint32_t>(message.partition),
                      static_cast<uint64_t>(message.offset)};
  std::vector<Header> headers;
  rd_kafka_headers_t* all = nullptr;
  rd_kafka_message_headers(&message, &all);
  const char* name = nullptr;
  const void* value = nullptr;
  for (size_t size = 0; all != nullptr && rd_kafka_header_get_all(all, headers.size(), &name, &value, &size) == 0;) {
    headers.push_back({arena.copy(name), arena.copy(view(value, size))});
  }
  amend_(record, headers, arena);
  return record;
}

bool GroupReader::await_more(const Cancelled& cancelled) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForTheEnd;
  while (!cancelled()) {
    if (held_ || (held_ = next_message(100))) return true;
    if (has_joined_ && has_unread_at_brokers() == false) break;
    const std::optional<Backlog> trouble = client_->trouble();
    const bool has_failed_for_long = trouble && clock_.now() - trouble->since > 10s;
    if (has_failed_for_long || std::chrono::steady_clock::now() > deadline) {
      fail("cannot read to the end: {}", trouble ? trouble->why : "Kafka gives no answer");
    }
  }
  return false;
}

std::optional<bool> GroupReader::has_unread_at_brokers() const {
  std::unique_lock lock(mutex_);
  const std::map<PartitionName, Partition> partitions = partitions_;
  lock.unlock();
  bool has_unread = false;
  for (const auto& [name, partition] : partitions) {
    if (!partition.is_assigned) continue;
    int64_t low = 0;
    int64_t high = 0;
    const char* topic = name.first.c_str();
    if (rd_kafka_query_watermark_offsets(client_->handle(), topic, name.second, &low, &high, kProbeMs) != 0) return {};
    has_unread |= partition.next < high;
  }
  return has_unread;
}

/// Asking for all topics also lets the group notice a new one at once.
bool GroupReader::brokers_have_the_topics() const {
  const rd_kafka_metadata_t* answer = nullptr;
  if (rd_kafka_metadata(client_->handle(), /*all_topics=*/1, nullptr, &answer, kProbeMs) != 0) return false;
  const std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> metadata(
      answer, rd_kafka_metadata_destroy);
  const std::span listed(metadata->topics, metadata->topic_cnt);
  return std::ranges::all_of(topics_, [&](const std::string& wanted) {
    const bool is_a_pattern = wanted.starts_with('^');
    return is_a_pattern || std::ranges::any_of(listed, [&](const auto& topic) {
             return wanted == topic.topic && topic.err == RD_KAFKA_RESP_ERR_NO_ERROR;
           });
  });
}

/// librdkafka reports when a connection fails, but not when it works again, and an idle topic would never show that.
void GroupReader::watch_for_recovery(const std::stop_token& stop) {
  std::mutex unshared;
  std::condition_variable_any sleep;
  for (std::unique_lock lock(unshared); !sleep.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); });) {
    if (client_->trouble() && brokers_have_the_topics() && has_unread_at_brokers().has_value()) client_->note_success();
  }
}

std::string GroupReader::position() const {
  ByteWriter out;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, partition] : partitions_) {
    if (partition.next < 0) continue;
    out.text(name.first);
    out.varint(name.second);
    out.varint(partition.next);
  }
  return out.str();
}

void GroupReader::acknowledge(const std::string& position) {
  Offsets offsets;
  std::unique_lock lock(mutex_);
  for (ByteReader in(position); !in.at_end();) {
    const PartitionName name{std::string(in.text()), static_cast<int32_t>(in.varint())};
    const auto offset = static_cast<int64_t>(in.varint());
    Partition& partition = partitions_[name];
    if (partition.is_assigned && std::exchange(partition.acknowledged, offset) != offset) offsets[name] = offset;
  }
  lock.unlock();
  commit(offsets);
}

void GroupReader::commit(const Offsets& offsets) {
  if (offsets.empty()) return;
  const List list = new_list();
  for (const auto& [name, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), name.first.c_str(), name.second)->offset = offset;
  }
  rd_kafka_commit(client_->handle(), list.get(), /*async=*/1);
}

void GroupReader::close() {
  if (std::exchange(is_closed_, true)) return;
  prober_ = {};
  held_.reset();
  rd_kafka_queue_cb_event_enable(queue_of(*client_).get(), nullptr, nullptr);
  // Closing completes the last commits and leaves the group, but would wait long for a cluster that is down.
  const Queue events(rd_kafka_queue_new(client_->handle()), rd_kafka_queue_destroy);
  if (rd_kafka_error_t* error = rd_kafka_consumer_close_queue(client_->handle(), events.get()))
    return rd_kafka_error_destroy(error);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kRequestMs);
  while (rd_kafka_consumer_closed(client_->handle()) == 0 && std::chrono::steady_clock::now() < deadline) {
    // It runs the callbacks too, and unlike rd_kafka_queue_poll_callback() does not abort on a message or an error.
    if (rd_kafka_message_t* unread = rd_kafka_consume_queue(events.get(), 10)) rd_kafka_message_destroy(unread);
  }
}

int64_t GroupReader::unread_in(const PartitionName& name, const Partition& partition) const {
  int64_t low = 0;
  int64_t high = 0;
  rd_kafka_get_watermark_offsets(client_->handle(), name.first.c_str(), name.second, &low, &high);
  return partition.is_assigned && partition.next >= 0 ? std::max<int64_t>(0, high - partition.next) : 0;
}

/// An unread message's time is not known, but it is no earlier than the last one read, or the last look
/// that found none.
std::vector<ShardLag> GroupReader::lag(Instant now) const {
  std::vector<ShardLag> lags;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, partition] : partitions_) {
    if (!partition.is_assigned) continue;
    if (unread_in(name, partition) == 0) partition.caught_up = now;
    const Instant oldest = std::min(now, std::max(partition.caught_up, partition.last_arrival));
    lags.push_back({static_cast<uint32_t>(name.second), now - oldest});
  }
  return lags;
}

uint64_t GroupReader::unread() const {
  uint64_t total = 0;
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  for (const auto& [name, partition] : partitions_) {
    const int64_t count = unread_in(name, partition);
    if (count == 0) partition.caught_up = now;
    total += count;
  }
  return total;
}

std::optional<Backlog> GroupReader::fault() const { return client_->trouble(); }

}  // namespace lagline::kafka
