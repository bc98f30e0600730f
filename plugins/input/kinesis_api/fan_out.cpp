// The operations of enhanced fan-out. A consumer is committed before the answer, so it is always ACTIVE.

#include "formats/text.h"
#include "plugins/input/kinesis_api/operations.h"
#include "plugins/input/kinesis_api/shard_reading.h"

namespace lagline::kinesis_api {
namespace {

constexpr size_t kMaxConsumers = 20;
constexpr std::string_view kConsumerInArn = "/consumer/";

std::string_view consumer_name_in(const Members& request) {
  const std::string_view name = request.required("ConsumerName", &Members::text, 128);
  if (!EmbeddedStream::is_valid_name(name)) refuse(kValidation, "A consumer's name is letters, digits, _, . and -.");
  return name;
}

/// What follows the stream's ARN in the consumer's. The time tells it from an earlier one of the same name.
std::string arn_ending_of(const StreamConsumer& consumer) {
  return fmt::format("{}{}:{}", kConsumerInArn, consumer.name, Moment::of(consumer.created).seconds);
}

void describe_into(Record& out, const StreamConsumer& consumer, const std::string& stream_arn, WireFormat format) {
  out.set_text("ConsumerName", consumer.name);
  out.set_text("ConsumerARN", stream_arn + arn_ending_of(consumer));
  out.set("ConsumerStatus", Value::text("ACTIVE"));
  out.set("ConsumerCreationTimestamp", format.time(consumer.created, out.arena()));
}

}  // namespace

std::pair<EmbeddedStream&, StreamConsumer> Operations::consumer_in(const Members& request) const {
  const std::optional<std::string_view> arn = request.text("ConsumerARN", 2048);
  if (!arn && !(request.has("StreamARN") && request.has("ConsumerName"))) {
    refuse(kInvalidArgument, "Give ConsumerARN, or StreamARN and ConsumerName.");
  }
  const size_t ending = arn ? arn->rfind(kConsumerInArn) : 0;
  if (ending == std::string_view::npos) refuse(kValidation, "ConsumerARN names no consumer.");
  EmbeddedStream& stream = arn ? stream_named(stream_name_in_arn(arn->substr(0, ending))) : stream_in(request);
  const std::string_view wanted = arn ? arn->substr(ending) : consumer_name_in(request);

  for (StreamConsumer& consumer : load_consumers(emitter_.store(), stream.name())) {
    if (wanted != (arn ? arn_ending_of(consumer) : consumer.name)) continue;
    if ((request.has("ConsumerName") && consumer_name_in(request) != consumer.name) ||
        (request.has("StreamARN") && stream_name_in(request) != stream.name())) {
      refuse(kInvalidArgument, "ConsumerARN does not agree with StreamARN and ConsumerName.");
    }
    return {stream, std::move(consumer)};
  }
  refuse(kNotFound, "Consumer {} of stream {} not found.", printable(arn.value_or(wanted)), stream.name());
}

void Operations::save_consumers(const EmbeddedStream& stream, std::span<const StreamConsumer> consumers) {
  Transaction transaction;
  put_consumers(stream.name(), consumers, transaction);
  emitter_.save(std::move(transaction));
  emitter_.sync();
}

void Operations::register_consumer(const Call& call) {
  const StreamConsumer consumer{std::string(consumer_name_in(call.request)), call.now};
  const EmbeddedStream& stream = stream_in(call.request);
  std::vector<StreamConsumer> consumers = load_consumers(emitter_.store(), stream.name());
  if (std::ranges::find(consumers, consumer.name, &StreamConsumer::name) != consumers.end()) {
    refuse(kInUse, "Consumer {} of stream {} already exists.", consumer.name, stream.name());
  }
  if (consumers.size() >= kMaxConsumers) refuse(kLimitExceeded, "A stream has at most {} consumers.", kMaxConsumers);
  consumers.push_back(consumer);
  save_consumers(stream, consumers);
  reporter_.log(LogLevel::Info, "registered consumer {} of stream {}", consumer.name, stream.name());

  Arena arena;
  Record description(arena, {});
  describe_into(description, consumer, arn_of(stream, call), call.format);
  call.answer_with("Consumer", description.object());
}

void Operations::deregister_consumer(const Call& call) {
  const auto [stream, consumer] = consumer_in(call.request);
  std::vector<StreamConsumer> consumers = load_consumers(emitter_.store(), stream.name());
  consumers.erase(std::ranges::find(consumers, consumer.name, &StreamConsumer::name));
  save_consumers(stream, consumers);
  subscriptions_.forget_consumer(stream, consumer.name);
  reporter_.log(LogLevel::Info, "deregistered consumer {} of stream {}", consumer.name, stream.name());
  call.answer({});
}

void Operations::describe_consumer(const Call& call) {
  const auto [stream, consumer] = consumer_in(call.request);
  Arena arena;
  Record description(arena, {});
  describe_into(description, consumer, arn_of(stream, call), call.format);
  description.set_text("StreamARN", arn_of(stream, call));
  call.answer_with("ConsumerDescription", description.object());
}

void Operations::list_consumers(const Call& call) {
  const auto most = static_cast<size_t>(call.request.integer("MaxResults", 1, 10'000).value_or(100));
  const std::optional<std::string_view> token = call.request.text("NextToken", 1024);
  const std::string last = token ? open_token(Token::NextConsumers, *token, call.now) : "";
  const EmbeddedStream& stream = stream_in(call.request);
  std::vector<StreamConsumer> consumers = load_consumers(emitter_.store(), stream.name());
  std::erase_if(consumers, [&](const StreamConsumer& each) { return each.name <= last; });

  Arena arena;
  Record reply(arena, {});
  if (consumers.size() > most) {
    consumers.resize(most);
    reply.set_text("NextToken", seal_token(Token::NextConsumers, consumers.back().name, call.now));
  }
  const auto describe = [&](const StreamConsumer& each, Record& out) {
    describe_into(out, each, arn_of(stream, call), call.format);
  };
  reply.set("Consumers", array_of_objects(consumers, arena, describe));
  call.answer(reply.object());
}

void Operations::subscribe_to_shard(const Call& call) {
  const StartingPosition start(call.request.required("StartingPosition", &Members::object), "Type", "SequenceNumber",
                               call.now);
  const auto [stream, consumer] = consumer_in(call.request);
  const ShardCursor cursor = start.cursor_in(stream, shard_in(call.request, "ShardId", stream));
  subscriptions_.add({&stream, consumer.name, cursor, call.format, has_quotas(stream)}, call.answer_with_events);
}

}  // namespace lagline::kinesis_api
