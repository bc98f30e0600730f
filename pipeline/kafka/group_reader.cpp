#include "pipeline/kafka/group_reader.h"

#include <librdkafka/rdkafka.h>

#include <condition_variable>

#include "formats/text.h"
#include "pipeline/kafka/start_finder.h"
#include "pipeline/os/waker.h"

namespace lagline::kafka {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

constexpr Duration kRequestTimeout = 3s;
constexpr Duration kLongestJoin = 30s;
constexpr Duration kLongestWaitForTheEnd = 2min;
constexpr Duration kPatternInterval = 10s;
constexpr size_t kBytesPerRead = 128 << 10;

GroupReader& reader_of(void* client) { return *static_cast<GroupReader*>(static_cast<Client*>(client)->owner); }
bool is_cooperative(const Client& client) {
  const char* protocol = rd_kafka_rebalance_protocol(client.handle());
  return protocol != nullptr && std::string_view(protocol) == "COOPERATIVE";
}

struct Watermarks {
  int64_t low = -1;
  int64_t high = -1;
};

/// As of the last fetch.
Watermarks watermarks_of(const Client& client, const PartitionName& name) {
  Watermarks marks;
  rd_kafka_get_watermark_offsets(client.handle(), name.first.c_str(), name.second, &marks.low, &marks.high);
  return marks;
}

GroupReader::Membership membership_of(const Client& client) {
  rd_kafka_consumer_group_metadata_t* metadata = rd_kafka_consumer_group_metadata(client.handle());
  if (metadata == nullptr) return nullptr;
  const GroupReader::Membership membership(metadata, rd_kafka_consumer_group_metadata_destroy);
  // It may have been put out of the group already, and Kafka does not fence a commit that names no member.
  char* member = rd_kafka_memberid(client.handle());
  const bool is_a_member = member != nullptr && *member != '\0';
  rd_kafka_mem_free(client.handle(), member);
  return is_a_member ? membership : nullptr;
}

}  // namespace

GroupReader::GroupReader(Properties properties, Topics topics, const ReadRequest& request, const Clock& clock,
                         Amend amend)
    : topics_(std::move(topics)),
      is_transactional_(request.is_transactional),
      start_(request.start == Instant::max() ? std::chrono::floor<std::chrono::milliseconds>(clock.now())
                                             : request.start),
      reporter_(*request.reporter),
      clock_(clock),
      amend_(std::move(amend)),
      owes_timestamp_warning_(request.measures_hops),
      joining_since_(clock.now()),
      messages_(nullptr, rd_kafka_queue_destroy),
      held_(nullptr, rd_kafka_message_destroy) {
  properties.insert({{"group.id", request.consumer}, {"session.timeout.ms", "10000"}, {"fetch.wait.max.ms", "500"}});
  Prefetch::limit(properties);
  // To lose nothing, only lagline may commit offsets, and reading must never skip ahead.
  properties["enable.auto.commit"] = "false";
  properties["auto.offset.reset"] = "earliest";
  properties["enable.partition.eof"] = "true";
  group_ = properties["group.id"];
  // This also makes it wait for offsets that are in an open transaction.
  if (is_transactional_) properties["isolation.level"] = "read_committed";
  // A broker answers in order, so a request may wait behind an idle fetch.
  request_timeout_ = kRequestTimeout + 1ms * parse_integer(properties["fetch.wait.max.ms"]).value_or(0);
  client_.emplace(Client::Kind::Consumer, properties, reporter_, clock, [](rd_kafka_conf_t* conf) {
    rd_kafka_conf_set_rebalance_cb(
        conf, [](rd_kafka_t*, rd_kafka_resp_err_t what, rd_kafka_topic_partition_list_t* list, void* client) {
          GroupReader& self = reader_of(client);
          what == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? self.take_partitions(*list) : self.give_up_partitions(*list);
        });
    rd_kafka_conf_set_offset_commit_cb(
        conf, [](rd_kafka_t*, rd_kafka_resp_err_t error, rd_kafka_topic_partition_list_t* list, void* client) {
          GroupReader& self = reader_of(client);
          const std::lock_guard lock(self.mutex_);
          self.committer_.note_answer(*self.client_, error, list);
        });
  });
  client_->owner = this;
  rd_kafka_poll_set_consumer(client_->handle());
  messages_.reset(rd_kafka_queue_new(client_->handle()));
  const auto wake = [](rd_kafka_t*, void* waker) { static_cast<const Waker*>(waker)->wake(); };
  if (request.waker != nullptr)
    rd_kafka_queue_cb_event_enable(messages_.get(), wake, const_cast<Waker*>(request.waker));
  if (topics_.patterns.empty()) wanted_ = topics_.names;
  group_thread_ = std::jthread([this](const std::stop_token& stop) { serve_group(stop); });
  prober_ = std::jthread([this](const std::stop_token& stop) { probe(stop); });
}

GroupReader::~GroupReader() { close(); }

void GroupReader::serve_group(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    update_subscription();
    const FetchedMessage event(rd_kafka_consumer_poll(client_->handle(), 200), rd_kafka_message_destroy);
    if (event && event->err != RD_KAFKA_RESP_ERR_NO_ERROR) note_group_error(*event);
    const std::lock_guard lock(mutex_);
    committer_.send_if_idle(*client_);
  }
}

void GroupReader::update_subscription() {
  std::unique_lock lock(mutex_);
  if (!wanted_ || *wanted_ == subscribed_) return;
  if (subscribed_.empty()) joining_since_ = clock_.now();
  subscribed_ = *wanted_;
  Offsets topics;
  for (const std::string& name : subscribed_) topics[{name, RD_KAFKA_PARTITION_UA}] = RD_KAFKA_OFFSET_INVALID;
  lock.unlock();
  const rd_kafka_resp_err_t error = topics.empty() ? rd_kafka_unsubscribe(client_->handle())
                                                   : rd_kafka_subscribe(client_->handle(), list_of(topics).get());
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  lock.lock();
  client_->report(fmt::format("cannot subscribe: {}", rd_kafka_err2str(error)), group_fault_);
}

void GroupReader::note_group_error(const rd_kafka_message_s& error) {
  const char* why = rd_kafka_message_errstr(&error);
  // The prober can tell when a topic is there again, but only a join shows that the group is.
  if (error.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || error.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
    return client_->note_trouble(why);
  const std::lock_guard lock(mutex_);
  client_->report(why, group_fault_);
}

void GroupReader::take_partitions(rd_kafka_topic_partition_list_s& list) {
  const Membership membership = is_transactional_ ? membership_of(*client_) : nullptr;
  const auto note_failure = [this](std::string_view why) {
    const std::lock_guard lock(mutex_);
    client_->report(why, group_fault_);
  };
  const Commits starts = StartFinder{*client_, start_, is_closed_, note_failure}.choose_starts(offsets_in(list));
  for (const auto& [name, start] : starts) {
    const char* topic = name.first.c_str();
    rd_kafka_topic_partition_list_set_offset(&list, topic, name.second,
                                             start.offset >= 0 ? start.offset : RD_KAFKA_OFFSET_BEGINNING);
    const Queue own(rd_kafka_queue_get_partition(client_->handle(), topic, name.second), rd_kafka_queue_destroy);
    if (own) rd_kafka_queue_forward(own.get(), messages_.get());
  }
  std::unique_lock lock(mutex_);
  for (const auto& [name, start] : starts) {
    Partition& partition = partitions_[name];
    partition.assigned = Assignment{.expected = start.offset, .skip_before = start.skip_before};
    if (partition.next < 0 || partition.next < start.offset) partition.caught_up = clock_.now();
    committer_.assign(name, start.offset);
  }
  membership_ = membership;
  joining_since_.reset();
  group_fault_.reset();
  lock.unlock();
  client_->note_answer();
  if (is_cooperative(*client_)) {
    rd_kafka_error_destroy(rd_kafka_incremental_assign(client_->handle(), &list));
  } else {
    rd_kafka_assign(client_->handle(), &list);
  }
  if (!is_closed_) reporter_.log(LogLevel::Info, "was assigned {} partitions", list.cnt);
}

void GroupReader::give_up_partitions(rd_kafka_topic_partition_list_s& list) {
  const bool keeps_the_rest = is_cooperative(*client_);
  const bool must_join = !keeps_the_rest || rd_kafka_assignment_lost(client_->handle()) != 0;
  std::unique_lock lock(mutex_);
  committer_.send(*client_);
  for (const auto& [name, offset] : offsets_in(list)) {
    partitions_[name].assigned.reset();
    committer_.revoke(name);
  }
  membership_.reset();
  must_restart_ = is_transactional_;
  if (must_join && !joining_since_) joining_since_ = clock_.now();
  lock.unlock();
  if (keeps_the_rest) {
    rd_kafka_error_destroy(rd_kafka_incremental_unassign(client_->handle(), &list));
  } else {
    rd_kafka_assign(client_->handle(), nullptr);
  }
  if (!is_closed_) reporter_.log(LogLevel::Info, "gave up {} partitions", list.cnt);
}

bool GroupReader::read(Arena& arena, std::vector<StreamRecord>& records) {
  const size_t before = records.size();
  for (size_t bytes = 0; bytes < kBytesPerRead && (held_ || (held_ = next_message())); held_.reset()) {
    if (owes_timestamp_warning_) check_timestamp_type(*held_);
    const StreamRecord record = record_of(*held_, arena, clock_, amend_);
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

FetchedMessage GroupReader::next_message() {
  for (;;) {
    if (prefetch_.is_due()) prefetch_.wake(*client_, assigned_partitions());
    // No rebalance may come between taking a message and accepting it.
    const std::lock_guard lock(mutex_);
    if (must_restart_) return {nullptr, rd_kafka_message_destroy};
    FetchedMessage message(rd_kafka_consume_queue(messages_.get(), 0), rd_kafka_message_destroy);
    if (message) prefetch_.note_taken(message->len);
    // It may return nothing although more is queued, and no wake-up would follow.
    if (message ? accept(*message) : rd_kafka_queue_length(messages_.get()) == 0) return message;
  }
}

/// Returns false if this is not a message, or is not wanted.
bool GroupReader::accept(const rd_kafka_message_s& message) {
  const PartitionName name{message.rkt != nullptr ? rd_kafka_topic_name(message.rkt) : "", message.partition};
  Partition& partition = partitions_[name];
  if (!partition.assigned) return false;
  Assignment& assigned = *partition.assigned;
  const bool is_the_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_the_end) {
    client_->report(fmt::format("{} [{}]: {}", name.first, name.second, rd_kafka_message_errstr(&message)),
                    assigned.fetch_fault);
    return false;
  }
  client_->note_answer();
  assigned.has_fetched = true;
  assigned.fetch_fault.reset();
  if (message.offset != assigned.expected || message.offset < partition.next)
    check_for_reset(name, partition, message.offset);
  assigned.expected = message.offset + (is_the_end ? 0 : 1);
  if (message.offset < partition.next) return false;
  if (!is_the_end && rd_kafka_message_timestamp(&message, nullptr) < epoch_millis(assigned.skip_before)) return false;
  assigned.skip_before = Instant::min();
  if (std::exchange(partition.next, message.offset) < 0 && !is_transactional_) {
    // So that the group has a place here, by which records that expire are noticed.
    committer_.acknowledge(name, message.offset);
    committer_.send_if_idle(*client_);
  }
  return !is_the_end;
}

/// librdkafka goes to the oldest message when it asks for an offset that is not there, and only logs that.
void GroupReader::check_for_reset(const PartitionName& name, Partition& partition, int64_t offset) {
  Assignment& assigned = *partition.assigned;
  const int64_t reached = std::max(assigned.expected, partition.next);
  const Watermarks marks = watermarks_of(*client_, name);
  const bool has_shrunk = marks.high >= 0 && marks.high < reached && offset < reached;
  // The last message alone may come again when librdkafka pauses for a rebalance.
  if (has_shrunk || offset + 1 < assigned.expected) {
    partition.next = assigned.first = assigned.end = -1;
    committer_.reset(name);
    return reporter_.count_event("offset_reset", 1, [&] {
      return fmt::format("{} [{}] has no offset {}, so it is read again from {}; it was truncated or created anew",
                         name.first, name.second, reached, offset);
    });
  }
  // Compaction and transactions leave gaps too, but only above the low watermark.
  const int64_t expired = std::min(marks.low, offset) - reached;
  if (reached < 0 || expired <= 0 || assigned.skip_before != Instant::min()) return;
  reporter_.count_event("offset_reset", 1);
  reporter_.count_dropped("expired", expired, [&] {
    return fmt::format("{} records of {} [{}] were removed before they were read, from offset {} on", expired,
                       name.first, name.second, reached);
  });
}

void GroupReader::check_timestamp_type(const rd_kafka_message_s& message) {
  rd_kafka_timestamp_type_t kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  rd_kafka_message_timestamp(&message, &kind);
  if (kind != RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME && std::exchange(owes_timestamp_warning_, false)) {
    reporter_.log(LogLevel::Warn,
                  "topic {} keeps its producers' times, so the way into Kafka counts towards stream_to_query; give the "
                  "topic message.timestamp.type=LogAppendTime",
                  rd_kafka_topic_name(message.rkt));
  }
}

bool GroupReader::await_more(const Cancelled& cancelled) {
  const auto deadline = SteadyClock::now() + kLongestWaitForTheEnd;
  for (; !cancelled(); std::this_thread::sleep_for(10ms)) {
    if (held_ || (held_ = next_message()) || must_restart_) return true;
    if (is_at_the_end()) break;
    const std::optional<Backlog> trouble = fault();
    const bool has_failed_for_long = trouble && clock_.now() - trouble->since > 10s;
    if (has_failed_for_long || SteadyClock::now() > deadline) {
      fail("cannot read to the end: {}", trouble ? trouble->why : "Kafka gives no answer");
    }
  }
  return false;
}

bool GroupReader::is_at_the_end() {
  const auto seems_so = [&] {
    const std::lock_guard lock(mutex_);
    if (wanted_ && wanted_->empty()) return true;
    return !joining_since_ && std::ranges::all_of(partitions_, [&](const auto& each) {
      const std::optional<Assignment>& assigned = each.second.assigned;
      return !assigned || (assigned->has_fetched && each.second.next >= std::max<int64_t>(0, assigned->end));
    });
  };
  return seems_so() && refresh_end_offsets() && seems_so();
}

/// librdkafka reports when a connection fails, but not when it works again, and an idle topic would never show that.
/// Nor does it learn where a partition ends while it is not fetching.
void GroupReader::probe(const std::stop_token& stop) {
  std::mutex unshared;
  std::condition_variable_any sleep;
  std::unique_lock lock(unshared);
  auto next_listing = SteadyClock::now();
  do {
    const bool is_in_trouble = client_->trouble().has_value();
    bool has_the_topics = false;
    if (is_in_trouble || (!topics_.patterns.empty() && SteadyClock::now() >= next_listing)) {
      has_the_topics = refresh_topics();
      if (has_the_topics) next_listing = SteadyClock::now() + kPatternInterval;
    }
    if (stop.stop_requested() || !(is_in_trouble || may_be_behind()) || !refresh_end_offsets()) continue;
    if (is_in_trouble && has_the_topics) client_->note_success();
    refresh_first_offsets();
  } while (!sleep.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); }));
}

/// Returns whether all that are named exist.
bool GroupReader::refresh_topics() {
  const std::optional<TopicNames> existing = list_topics(*client_, request_timeout_);
  if (!existing) return false;
  client_->note_answer();
  TopicNames chosen = topics_.choose_from(*existing);
  const std::lock_guard lock(mutex_);
  if (chosen.empty() && wanted_ != chosen) reporter_.log(LogLevel::Warn, "no topic matches yet");
  wanted_ = std::move(chosen);
  return std::ranges::includes(*existing, topics_.names);
}

bool GroupReader::may_be_behind() const {
  const std::lock_guard lock(mutex_);
  return rd_kafka_queue_length(messages_.get()) > 0 || std::ranges::any_of(partitions_, [](const auto& each) {
           const std::optional<Assignment>& assigned = each.second.assigned;
           return assigned && (!assigned->has_fetched || assigned->fetch_fault);
         });
}

bool GroupReader::refresh_end_offsets() {
  const Result<Offsets> ends = offsets_at(*client_, assigned_partitions(), kEndOffset, request_timeout_);
  if (!ends) return false;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, offset] : *ends) {
    if (std::optional<Assignment>& assigned = partitions_[name].assigned) assigned->end = offset;
  }
  return true;
}

void GroupReader::refresh_first_offsets() {
  Offsets unstarted;
  std::unique_lock lock(mutex_);
  for (const auto& [name, partition] : partitions_) {
    if (partition.assigned && !partition.assigned->has_fetched) unstarted[name] = -1;
  }
  lock.unlock();
  const Result<Offsets> firsts = offsets_at(*client_, unstarted, kFirstOffset, request_timeout_);
  if (!firsts) return;
  lock.lock();
  for (const auto& [name, offset] : *firsts) {
    if (std::optional<Assignment>& assigned = partitions_[name].assigned) assigned->first = offset;
  }
}

Offsets GroupReader::assigned_partitions() const {
  Offsets all;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, partition] : partitions_) {
    if (partition.assigned) all.emplace_hint(all.end(), name, partition.next);
  }
  return all;
}

std::string GroupReader::position() const {
  Offsets reached;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, partition] : partitions_) {
    if (partition.next >= 0) reached.emplace_hint(reached.end(), name, partition.next);
  }
  return encode_position(reached);
}

void GroupReader::acknowledge(const std::string& position) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, offset] : decode_position(position)) committer_.acknowledge(name, offset);
  committer_.send_if_idle(*client_);
}

GroupReader::Membership GroupReader::membership() const {
  const std::lock_guard lock(mutex_);
  return must_restart_ ? nullptr : membership_;
}

void GroupReader::restart() {
  held_.reset();
  const std::lock_guard lock(mutex_);
  for (auto& [name, partition] : partitions_) partition.next = -1;
  must_restart_ = false;
}

void GroupReader::close() {
  if (is_closed_.exchange(true)) return;
  // It may be waiting for a broker, so only the destructor joins it.
  prober_.request_stop();
  group_thread_ = {};
  held_.reset();
  rd_kafka_queue_cb_event_enable(messages_.get(), nullptr, nullptr);
  {
    const std::lock_guard lock(mutex_);
    committer_.send(*client_);
  }
  // Closing completes the last commits and leaves the group, but would wait long for a cluster that is down.
  const Queue events(rd_kafka_queue_new(client_->handle()), rd_kafka_queue_destroy);
  if (rd_kafka_error_t* error = rd_kafka_consumer_close_queue(client_->handle(), events.get()))
    return rd_kafka_error_destroy(error);
  const auto deadline = SteadyClock::now() + kRequestTimeout;
  while (rd_kafka_consumer_closed(client_->handle()) == 0 && SteadyClock::now() < deadline) {
    // It runs the callbacks too, and unlike rd_kafka_queue_poll_callback() does not abort on a message or an error.
    if (rd_kafka_message_t* unread = rd_kafka_consume_queue(events.get(), 10)) rd_kafka_message_destroy(unread);
  }
}

int64_t GroupReader::unread_in(const PartitionName& name, const Partition& partition) const {
  if (!partition.assigned) return 0;
  const Assignment& assigned = *partition.assigned;
  const Watermarks marks = watermarks_of(*client_, name);
  const int64_t from = std::max({partition.next, assigned.expected, assigned.first, marks.low});
  return from >= 0 ? std::max<int64_t>(0, std::max(marks.high, assigned.end) - from) : 0;
}

/// An unread message's time is not known, but it is no earlier than the last one read, or the last look
/// that found none.
std::vector<ShardLag> GroupReader::lag(Instant now) const {
  std::vector<ShardLag> lags;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, partition] : partitions_) {
    if (!partition.assigned) continue;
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

std::optional<Backlog> GroupReader::fault() const {
  const std::lock_guard lock(mutex_);
  // The client is then of no more use. A new one would only fence the member that has fenced this one.
  if (const std::optional<std::string> fatal = client_->fatal_error()) {
    return Backlog{.since = group_fault_ ? group_fault_->since : clock_.now(),
                   .why = fmt::format("Kafka has shut this consumer out until lagline is restarted ({})", *fatal)};
  }
  const bool is_joining = joining_since_ && !(wanted_ && wanted_->empty());
  if (std::optional<Backlog> trouble = client_->trouble()) return trouble;
  if (is_joining && group_fault_) return group_fault_;
  if (is_joining && clock_.now() - *joining_since_ > kLongestJoin)
    return Backlog{.since = *joining_since_ + kLongestJoin, .why = "Kafka has not let it join its group"};
  for (const auto& [name, partition] : partitions_) {
    const std::optional<Assignment>& assigned = partition.assigned;
    if (!assigned) continue;
    // Nothing would show that a partition can be fetched again while it has nothing new.
    if (assigned->fetch_fault && (!assigned->has_fetched || unread_in(name, partition) > 0))
      return assigned->fetch_fault;
  }
  return committer_.fault();
}

}  // namespace lagline::kafka
