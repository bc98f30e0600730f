#include "plugins/input/kinesis_api/subscriptions.h"

#include "formats/event_stream.h"
#include "pipeline/plugin/task.h"

namespace lagline::kinesis_api {
namespace {

// These three are Kinesis's.
constexpr Duration kSubscriptionLife = std::chrono::minutes(5);
constexpr Duration kHeartbeatInterval = std::chrono::seconds(5);
constexpr Duration kTimeBeforeTakeover = std::chrono::seconds(5);

constexpr Duration kLongestPoll = std::chrono::milliseconds(20);  // since other calls wait meanwhile
constexpr Duration kQuotaPause = std::chrono::milliseconds(100);

// An event holds at least one record, whatever its size.
constexpr ShardCursor::Limits kUsualEvent{2000, 1 << 20};
constexpr ShardCursor::Limits kSmallEvent{100, 32 << 10};
constexpr size_t kUnsentBeforeSmallEvents = 32 << 20;  // of all subscriptions together

}  // namespace

void Subscriptions::Subscription::send(std::string_view event, const Value& members) const {
  response.write(event_stream_message(
      {{":message-type", "event"}, {":event-type", event}, {":content-type", format.content_type()}},
      format.write(members)));
}

void Subscriptions::Subscription::send_error(const Refusal& refusal) const {
  response.write(event_stream_message(
      {{":message-type", "exception"}, {":exception-type", refusal.name}, {":content-type", format.content_type()}},
      refusal.body(format)));
}

void Subscriptions::add(Request request, const std::function<ResponseStream()>& open) {
  const Duration now = clock_.uptime();
  const Key key{request.stream->name(), request.consumer, request.cursor.shard};
  if (const auto found = subscriptions_.find(key); found != subscriptions_.end()) {
    const Subscription& earlier = found->second;
    if (earlier.response.is_open() && now - earlier.started_at < kTimeBeforeTakeover) {
      refuse(kInUse, "Consumer {} subscribed to {} less than 5 seconds ago.", request.consumer,
             shard_id(request.cursor.shard));
    }
    earlier.send_error({kInUse, "A later subscription of this consumer has taken the shard over."});
    subscriptions_.erase(found);
  }
  if (watched_streams_.insert(request.stream->name()).second) {
    request.stream->on_records([waker = &waker_] { waker->wake(); });
  }
  const auto added = subscriptions_.emplace(key, Subscription{std::move(request), open(), now}).first;
  added->second.send("initial-response", Value::object({}));
}

Duration Subscriptions::poll() {
  size_t unsent = 0;
  for (const auto& each : subscriptions_) unsent += each.second.response.unsent();

  const Duration deadline = clock_.uptime() + kLongestPoll;
  Duration sleep = Task::kSleepUntilWoken;
  auto each = subscriptions_.lower_bound(next_);
  for (size_t left = subscriptions_.size(); left > 0; --left) {
    if (each == subscriptions_.end()) each = subscriptions_.begin();
    if (clock_.uptime() > deadline) {
      next_ = each->first;
      return Task::kPollAgain;
    }
    std::optional<Duration> pause;
    try {
      pause = serve(each->second, unsent);
    } catch (const Error& error) {
      reporter_.count_event("call_failed", 1, [&] { return std::string(error.what()); });
      each->second.send_error({"InternalFailureException", "lagline could not read the shard; its log says why."});
    }
    sleep = std::min(sleep, pause.value_or(sleep));
    each = pause ? std::next(each) : subscriptions_.erase(each);
  }
  return sleep;
}

std::optional<Duration> Subscriptions::serve(Subscription& subscription, size_t& unsent) {
  const Duration now = clock_.uptime();
  const Duration life_left = subscription.started_at + kSubscriptionLife - now;
  if (!subscription.response.is_open() || life_left <= Duration::zero()) return std::nullopt;
  // The server's own work wakes this thread when the client reads on.
  if (subscription.response.unsent() > 0 || subscription.response.held_by_connection() >= kMaxHeldByConnection)
    return life_left;

  const EmbeddedStream& stream = *subscription.stream;
  ShardCursor& cursor = subscription.cursor;
  const Duration to_heartbeat = std::min(subscription.heartbeat_at - now, life_left);
  const bool has_news =
      cursor.index < stream.log().end().position.index || stream.shard_map()->shards()[cursor.shard].closed;
  if (!has_news && to_heartbeat > Duration::zero()) return to_heartbeat;
  if (subscription.has_quota && !subscription.quota.covers(0, clock_.now())) return kQuotaPause;

  Arena arena;
  Page page = read_page(stream, cursor, unsent < kUnsentBeforeSmallEvents ? kUsualEvent : kSmallEvent,
                        subscription.format, clock_.now(), reporter_, arena);
  const bool has_ended = page.outcome.shard_has_ended;
  if (page.record_count == 0 && !has_ended && to_heartbeat > Duration::zero()) {
    return page.outcome.behind > Duration::zero() ? Task::kPollAgain : to_heartbeat;
  }
  if (!has_ended)
    page.members.set_text("ContinuationSequenceNumber", number_before(stream, cursor.shard, cursor.index));
  subscription.send("SubscribeToShardEvent", page.members.object());
  subscription.quota.spend(page.bytes);
  subscription.heartbeat_at = now + kHeartbeatInterval;
  unsent += subscription.response.unsent();
  return has_ended ? std::nullopt : std::optional(life_left);
}

void Subscriptions::end_as_deleted(const std::string& what,
                                   const std::function<bool(const Subscription&)>& is_affected) {
  std::erase_if(subscriptions_, [&](const auto& each) {
    if (!is_affected(each.second)) return false;
    each.second.send_error({kNotFound, what + " no longer exists."});
    return true;
  });
}

void Subscriptions::forget_consumer(const EmbeddedStream& stream, std::string_view consumer) {
  end_as_deleted(fmt::format("Consumer {}", consumer),
                 [&](const Subscription& each) { return each.stream == &stream && each.consumer == consumer; });
}

void Subscriptions::forget_stream(const EmbeddedStream& stream) {
  end_as_deleted("Stream " + stream.name(), [&](const Subscription& each) { return each.stream == &stream; });
  watched_streams_.erase(stream.name());
}

}  // namespace lagline::kinesis_api
