// fluentd's kafka2 and rdkafka2, which differ only in their clients there.

#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/kafka/producer.h"
#include "plugins/shared/inject.h"
#include "plugins/shared/one_by_one.h"

namespace lagline {
namespace {

/// A part of a message that a field of the record may give.
struct FromField {
  std::string key;
  std::optional<std::string> fallback;
  bool exclude = false;

  [[nodiscard]] std::optional<std::string> take(Record& record) const {
    const Value* value = record.find(key);
    std::optional<std::string> text = value != nullptr && !value->is_null() ? to_text(*value) : fallback;
    if (exclude) record.remove(key);
    return text;
  }
};

/// Declares the three options of a FromField.
template <const std::array<std::string_view, 4>& Names>
struct Part : FromField {
  static void describe(Schema<Part>& s) {
    s.template option<std::string>(Names[0], &Part::key).defaults_to(Names[1]).help("The field that gives it.");
    s.template option<std::optional<std::string>>(Names[2], &Part::fallback).help("For a record without that field.");
    s.template option<bool>(Names[3], &Part::exclude).defaults_to("false").help("Leave that field out of the message.");
  }
};

constexpr std::array<std::string_view, 4> kTopic{"topic_key", "topic", "default_topic", "exclude_topic_key"};
constexpr std::array<std::string_view, 4> kKey{"message_key_key", "message_key", "default_message_key",
                                               "exclude_message_key"};
constexpr std::array<std::string_view, 4> kPartition{"partition_key", "partition", "default_partition",
                                                     "exclude_partition"};
constexpr std::array<std::string_view, 4> kHashed{"partition_key_key", "partition_key", "default_partition_key",
                                                  "exclude_partition_key"};

struct KafkaOutput final : BufferedOutput {
  kafka::Cluster cluster;
  std::optional<Parameter> topic;
  Part<kTopic> topic_field;
  Part<kKey> message_key;
  Part<kPartition> partition;
  Part<kHashed> partition_key;
  std::vector<FieldPath> exclude_fields;
  std::optional<FieldPath> record_key;
  StringPairs headers;
  StringPairs headers_from_record;
  bool use_event_time = false;
  std::string hash_function;
  std::string required_acks;
  bool idempotent = false;
  std::optional<std::string> compression_codec;
  std::optional<Duration> ack_timeout;
  std::optional<ByteSize> max_send_limit_bytes;
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<KafkaOutput>& s) {
    using Self = KafkaOutput;
    s.summary("Sends each record as a Kafka message. kafka2 and rdkafka2 are one plugin here.");
    s.from_fluentd();
    s.include(&Self::cluster);
    s.option("topic", &Self::topic)
        .help("The topic, with placeholders. Without it: the chunk key named by topic_key, default_topic, or the tag.");
    s.include(&Self::topic_field);
    s.include(&Self::message_key);
    s.include(&Self::partition);
    s.include(&Self::partition_key);
    s.option("exclude_fields", &Self::exclude_fields).help("Further fields to leave out.");
    s.option("record_key", &Self::record_key).help("Send only this field.");
    s.option("headers", &Self::headers).help("Headers of every message.");
    s.option("headers_from_record", &Self::headers_from_record).help("Headers, each with the field that gives it.");
    s.option("use_event_time", &Self::use_event_time)
        .defaults_to("false")
        .help("Stamp it with that, not the time of sending.");
    s.option("partitioner_hash_function", &Self::hash_function)
        .one_of({"crc32", "murmur2"})
        .defaults_to("crc32")
        .help("How keys choose a partition.");
    s.option("required_acks", &Self::required_acks)
        .one_of({"-1", "0", "1"})
        .defaults_to("-1")
        .help("Replicas to wait for; -1 is all.");
    s.option("idempotent", &Self::idempotent).defaults_to("false").help("Let brokers discard what librdkafka repeats.");
    s.option("compression_codec", &Self::compression_codec)
        .one_of({"gzip", "snappy", "lz4", "zstd"})
        .help("Of each batch.");
    s.option("ack_timeout", &Self::ack_timeout).help("How long a broker may wait for its replicas.");
    s.option("max_send_limit_bytes", &Self::max_send_limit_bytes)
        .alias("rdkafka_message_max_bytes")
        .at_least("1000")
        .help("A chunk with a larger message is set aside, after the rest of it is sent.");
    s.section("format", &Self::formatter)
        .defaults_to("json")
        .help("How records are written; json without its newline.");
    s.section("inject", &Self::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    kafka::Properties own{{"partitioner", hash_function == "murmur2" ? "murmur2_random" : "consistent_random"},
                          {"acks", required_acks},
                          {"enable.idempotence", idempotent ? "true" : "false"}};
    if (compression_codec) own["compression.codec"] = *compression_codec;
    if (ack_timeout) own["request.timeout.ms"] = std::to_string(to_millis(*ack_timeout));
    if (max_send_limit_bytes) own["message.max.bytes"] = std::to_string(max_send_limit_bytes->bytes);
    cluster.configure(setup, own);
    producer_.emplace(cluster.properties(), setup.reporter(), setup.clock());
    for (const auto& [name, field] : headers_from_record) header_fields_.emplace_back(name, FieldPath(field));
    configure_buffer(setup,
                     fmt::format("{} {}", cluster.brokers(), topic ? topic->value : topic_field.fallback.value_or("")),
                     {.chunk_keys = {topic_field.key}, .chunk_limit_size = ByteSize{8 << 20}});
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    if (topic) topic_ = Placeholders(*topic, keys, Placeholders::Context::Text);
    field_gives_topic_ = std::ranges::count(keys.fields, topic_field.key, &FieldPath::text) > 0;
    if (topic || field_gives_topic_ || topic_field.fallback || keys.tag) return;
    fail("there is no topic; set topic or default_topic, or make tag or {} a chunk key", topic_field.key);
  }

  void send(Chunk& chunk) override {
    producer_->send(chunk, [&](const kafka::Producer::Produce& produce) {
      OneByOne one_by_one(*formatter);
      const std::string named = topic ? topic_.fill(chunk.key(), chunk.id()) : "";
      chunk.for_each_batch([&](Batch& batch) {
        if (inject) inject->apply(batch);
        for (Record& record : batch.records) {
          const std::optional<std::string> own_topic = topic_field.take(record);
          const std::optional<std::string> chosen = topic                ? named
                                                    : field_gives_topic_ ? own_topic
                                                                         : topic_field.fallback;
          send_one(record, batch.tag, chosen.value_or(batch.tag), one_by_one, produce);
        }
      });
    });
  }

  void close() override { producer_->close(); }

 private:
  void send_one(Record& record, const std::string& tag, std::string to, OneByOne& one_by_one,
                const kafka::Producer::Produce& produce) const {
    const std::optional<std::string> key = message_key.take(record);
    const std::optional<std::string> hashed = partition_key.take(record);
    const std::optional<int64_t> number = parse_integer(partition.take(record).value_or(""));
    kafka::Outgoing message{.topic = std::move(to), .key = key, .partition_key = hashed};
    if (number && *number >= 0) message.partition = static_cast<int32_t>(std::min<int64_t>(*number, INT32_MAX));
    if (use_event_time) message.time = record.time;
    message.headers.assign(headers.begin(), headers.end());
    for (const auto& [name, field] : header_fields_) {
      if (const Value* value = field.find(record))
        message.headers.emplace_back(name, record.arena().copy(to_text(*value)));
    }
    for (const FieldPath& field : exclude_fields) field.remove(record);
    const Value* only = record_key ? record_key->find(record) : nullptr;
    message.value = one_by_one.format(tag, record.time, only != nullptr ? *only : record.object());
    if (formatter->media_type() == Formatter::kJsonLines && message.value.ends_with('\n'))
      message.value.remove_suffix(1);
    produce(message);
  }

  std::optional<kafka::Producer> producer_;
  Placeholders topic_;
  bool field_gives_topic_ = false;
  std::vector<std::pair<std::string, FieldPath>> header_fields_;
};

const Register<KafkaOutput> registered{"kafka2"};
const Register<KafkaOutput> registered_again{"rdkafka2"};

}  // namespace
}  // namespace lagline
