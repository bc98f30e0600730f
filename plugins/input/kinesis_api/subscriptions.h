#pragma once

#include <map>
#include <set>

#include "pipeline/net/response_stream.h"
#include "pipeline/os/waker.h"
#include "plugins/input/kinesis_api/quotas.h"
#include "plugins/input/kinesis_api/shard_reading.h"

namespace lagline::kinesis_api {

/// The SubscribeToShard calls under way. Each is given its next event only when the last has left, so what a slow
/// client has yet to read stays on disk.
class Subscriptions {
 public:
  struct Request {
    EmbeddedStream* stream;
    std::string consumer;
    ShardCursor cursor;
    WireFormat format;
    bool has_quota;
  };

  /// `waker` is woken when a subscribed stream has new records.
  Subscriptions(const Clock& clock, const Waker& waker, Reporter& reporter)
      : clock_(clock), waker_(waker), reporter_(reporter) {}

  /// It takes the place of the consumer's earlier one for that shard. Throws Refusal, and then does not call `open`.
  void add(Request request, const std::function<ResponseStream()>& open);

  /// Sends the events that are due, and returns how long it may sleep.
  Duration poll();

  // The first two end subscriptions with an error, and the third as if their time were up.
  void forget_consumer(const EmbeddedStream& stream, std::string_view consumer);
  void forget_stream(const EmbeddedStream& stream);
  void end_all() { subscriptions_.clear(); }

 private:
  using Key = std::tuple<std::string, std::string, uint32_t>;  // stream, consumer and shard

  // Its times are of Clock::uptime().
  struct Subscription : Request {
    ResponseStream response;
    Duration started_at;
    Duration heartbeat_at = started_at;
    RateLimiter quota{kReadBytesPerSecond};

    void send(std::string_view event, const Value& members) const;
    void send_error(const Refusal& refusal) const;
  };

  /// How long it may sleep, or nothing if the subscription has ended.
  std::optional<Duration> serve(Subscription& subscription, size_t& unsent);
  void end_as_deleted(const std::string& what, const std::function<bool(const Subscription&)>& is_affected);

  const Clock& clock_;
  const Waker& waker_;
  Reporter& reporter_;
  std::map<Key, Subscription> subscriptions_;
  Key next_;  // where the last poll ran out of time
  std::set<std::string> watched_streams_;
};

}  // namespace lagline::kinesis_api
