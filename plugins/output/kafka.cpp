// fluentd's kafka2 and rdkafka2, which differ only in their clients there, and its older kafka and kafka_buffered.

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

struct KafkaOutput : BufferedOutput {
  kafka::Cluster cluster;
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
  std::optional<Inject> inject;

  static void describe(Schema<KafkaOutput>& s) {
    using Self = KafkaOutput;
    s.from_fluentd();
    s.include(&Self::cluster);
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
        .help("A larger message is set aside.");
    s.section("inject", &Self::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void close() override { producer_->close(); }

 protected:
  void configure_with(const Setup& setup, std::string_view topic, const BufferDefaults& defaults) {
    kafka::Properties own{{"partitioner", hash_function == "murmur2" ? "murmur2_random" : "consistent_random"},
                          {"acks", required_acks},
                          {"enable.idempotence", idempotent ? "true" : "false"}};
    if (compression_codec) own["compression.codec"] = *compression_codec;
    if (ack_timeout) own["request.timeout.ms"] = std::to_string(to_millis(*ack_timeout));
    if (max_send_limit_bytes) own["message.max.bytes"] = std::to_string(max_send_limit_bytes->bytes);
    if (setup.reporter().type() == "rdkafka2") cluster.allow_sasl_without_tls();
    cluster.configure(setup, own);
    producer_.emplace(cluster.properties(), setup.reporter(), setup.clock());
    for (const auto& [name, field] : headers_from_record) header_fields_.emplace_back(name, FieldPath(field));
    configure_buffer(setup, fmt::format("{} {}", cluster.brokers(), topic), defaults);
  }

  /// `topic_of` gets the record's own topic, else default_topic. Where it returns none, the tag is the topic.
  using TopicOf = std::function<std::optional<std::string>(std::optional<std::string>)>;
  /// The text is valid until the next call.
  using Format = std::function<std::string_view(const std::string& tag, Instant time, const Value& value)>;

  void send_each(Chunk& chunk, const TopicOf& topic_of, const Format& format) {
    producer_->send(chunk, [&](const kafka::Producer::Produce& produce) {
      chunk.for_each_batch([&](Batch& batch) {
        add_fields(batch);
        for (Record& record : batch.records) {
          send_one(record, batch.tag, topic_of(topic_field.take(record)).value_or(batch.tag), format, produce);
        }
      });
    });
  }

  virtual void add_fields(Batch& batch) const {
    if (inject) inject->apply(batch);
  }

  static std::string_view without_newline(std::string_view text) {
    return text.substr(0, text.size() - (text.ends_with('\n') ? 1 : 0));
  }

 private:
  void send_one(Record& record, const std::string& tag, std::string to, const Format& format,
                const kafka::Producer::Produce& produce) const {
    const std::optional<std::string> key = message_key.take(record);
    const std::optional<std::string> hashed = partition_key.take(record);
    const std::optional<int64_t> number = parse_integer(partition.take(record).value_or(""));
    kafka::ProducerRecord message{.topic = std::move(to), .key = key, .partition_key = hashed};
    if (number && *number >= 0) message.partition = static_cast<int32_t>(std::min<int64_t>(*number, INT32_MAX));
    if (use_event_time) message.time = record.time;
    message.headers.assign(headers.begin(), headers.end());
    for (const auto& [name, field] : header_fields_) {
      if (const Value* value = field.find(record))
        message.headers.emplace_back(name, record.arena().copy(to_text(*value)));
    }
    for (const FieldPath& field : exclude_fields) field.remove(record);
    const Value* only = record_key ? record_key->find(record) : nullptr;
    message.value = format(tag, record.time, only != nullptr ? *only : record.object());
    produce(message);
  }

  std::optional<kafka::Producer> producer_;
  std::vector<std::pair<std::string, FieldPath>> header_fields_;
};

struct Kafka2 final : KafkaOutput {
  std::optional<Parameter> topic;
  std::unique_ptr<Formatter> formatter;

  static void describe(Schema<Kafka2>& s) {
    s.summary("Sends each record as a Kafka message. kafka2 and rdkafka2 are one plugin here.");
    s.option("topic", &Kafka2::topic)
        .help("The topic, with placeholders. Without it: the chunk key named by topic_key, default_topic, or the tag.");
    s.section("format", &Kafka2::formatter)
        .defaults_to("json")
        .help("How records are written; json without its newline.");
    s.include_base<KafkaOutput>();
  }

  void configure(const Setup& setup) {
    configure_with(setup, topic ? topic->value : topic_field.fallback.value_or(""),
                   {.chunk_keys = {topic_field.key}, .chunk_limit_size = ByteSize{8 << 20}});
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    if (topic) topic_ = Placeholders(*topic, keys, Placeholders::Context::Text);
    field_gives_topic_ = std::ranges::count(keys.fields, topic_field.key, &FieldPath::text) > 0;
    if (topic || field_gives_topic_ || topic_field.fallback || keys.tag) return;
    fail("there is no topic; set topic or default_topic, or make tag or {} a chunk key", topic_field.key);
  }

  void send(Chunk& chunk) override {
    OneByOne one_by_one(*formatter);
    const std::optional<std::string> named = topic ? topic_.fill(chunk.key(), chunk.id()) : topic_field.fallback;
    send_each(
        chunk, [&](const std::optional<std::string>& own) { return !topic && field_gives_topic_ ? own : named; },
        [&](const std::string& tag, Instant time, const Value& value) {
          const std::string_view text = one_by_one.format(tag, time, value);
          return formatter->media_type() == Formatter::kJsonLines ? without_newline(text) : text;
        });
  }

 private:
  Placeholders topic_;
  bool field_gives_topic_ = false;
};

struct OldKafka final : KafkaOutput {
  std::string output_data_type;
  bool output_include_tag = false;
  bool output_include_time = false;
  std::optional<Strftime> time_format;
  std::optional<Section> format_section;

  static void describe(Schema<OldKafka>& s) {
    using Self = OldKafka;
    s.summary("As kafka2, but each record's own field, else default_topic, else its tag, is its topic.");
    s.option("output_data_type", &Self::output_data_type)
        .defaults_to("json")
        .help("A format's name, or attr:a,b for those fields with tabs between them.");
    s.option("output_include_tag", &Self::output_include_tag).defaults_to("false").help("Add the field tag.");
    s.option("output_include_time", &Self::output_include_time).defaults_to("false").help("Add the field time.");
    s.option("time_format", &Self::time_format).help("For that field, in local time. By default, seconds since 1970.");
    s.section("format", &Self::format_section).help("The options of the format that output_data_type names.");
    s.include_base<KafkaOutput>();
  }

  void configure(const Setup& setup) {
    constexpr std::string_view kListMark = "attr:";
    if (output_data_type.starts_with(kListMark)) {
      if (output_include_tag) attributes_.emplace_back("tag");
      if (output_include_time) attributes_.emplace_back("time");
      for (const std::string_view name : split(std::string_view(output_data_type).substr(kListMark.size()), ',')) {
        if (!trim(name).empty()) attributes_.emplace_back(trim(name));
      }
    } else {
      const Section section = format_section.value_or(Section{.name = "format", .at = setup.where("output_data_type")});
      formatter_ = create<Formatter>(setup.nested(section), output_data_type);
    }
    // fluentd's kafka has no buffer, and so no delay.
    configure_with(setup, topic_field.fallback.value_or(""),
                   {.chunk_keys = {"tag"},
                    .chunk_limit_size = ByteSize{8 << 20},
                    .is_a_relay = setup.reporter().type() == "kafka"});
  }

  void send(Chunk& chunk) override {
    std::optional<OneByOne> one_by_one;
    if (formatter_) one_by_one.emplace(*formatter_);
    std::string joined;
    const auto format = [&](const std::string& tag, Instant time, const Value& value) {
      if (!one_by_one) return std::string_view(joined = attributes_of(value));
      const std::string_view text = one_by_one->format(tag, time, value);
      return output_data_type == "json" || output_data_type == "ltsv" ? without_newline(text) : text;
    };
    try {
      send_each(chunk, std::identity(), format);
    } catch (const Refused& error) {
      // One record can name a topic that is missing or forbidden.
      throw Postponed(error.what());
    }
  }

 private:
  void add_fields(Batch& batch) const override {
    KafkaOutput::add_fields(batch);
    for (Record& record : batch.records) {
      const Moment time = Moment::of(record.time);
      if (output_include_time && time_format) record.set_text("time", time_format->format(time, TimeZone::local()));
      if (output_include_time && !time_format) record.set("time", Value::integer(time.seconds));
      if (output_include_tag) record.set_text("tag", batch.tag);
    }
  }

  [[nodiscard]] std::string attributes_of(const Value& record) const {
    std::string text;
    for (size_t i = 0; i < attributes_.size(); ++i) {
      if (i > 0) text += '\t';
      append_text(text, member(record, attributes_[i]));
    }
    return text;
  }

  std::unique_ptr<Formatter> formatter_;
  std::vector<std::string> attributes_;
};

const Register<Kafka2> kafka2_registered{"kafka2"};
const Register<Kafka2> rdkafka2_registered{"rdkafka2"};
const Register<OldKafka> kafka_registered{"kafka"};
const Register<OldKafka> kafka_buffered_registered{"kafka_buffered"};

}  // namespace
}  // namespace lagline
