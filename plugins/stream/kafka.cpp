#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/kafka/group_reader.h"
#include "pipeline/kafka/producer.h"
#include "pipeline/kafka/topic_broadcast.h"
#include "pipeline/kafka/topic_scanner.h"
#include "pipeline/kafka/transactional_producer.h"
#include "plugins/shared/embedded_only.h"

namespace lagline {
namespace {

// A message's value is the record alone, so that any consumer can read it. These carry the rest.
constexpr std::string_view kTagHeader = "lagline.tag";
constexpr std::string_view kTimeHeader = "lagline.time";
constexpr std::string_view kEstimatedHeader = "lagline.time_is_estimated";  // only if it is, and empty

struct Kafka final : RemoteStream, TransactionalStream {
  std::string stream_name;
  std::string topic;
  std::string report_topic;
  kafka::Cluster cluster;
  EmbeddedOnly embedded_only;

  static void describe(Schema<Kafka>& s) {
    s.summary("A Kafka topic as a stream, which several daemons can share. See scaling-out.md.");
    s.argument("name", &Kafka::stream_name).required().help("The stream's name in this config.");
    s.option("topic", &Kafka::topic).help("The topic, if it is not named as the stream is.");
    s.option("report_topic", &Kafka::report_topic)
        .help("A topic through which the daemons that share a latency source's @id merge their reports.");
    s.include(&Kafka::cluster);
    s.include(&Kafka::embedded_only);
  }

  void configure(const Setup& setup) {
    if (topic.empty()) topic = stream_name;
    if (report_topic == topic) fail_at(setup.where("report_topic"), "report_topic must not be the stream's own topic");
    // Keys go where Java's producers would put them.
    cluster.configure(setup, {{"enable.idempotence", "true"}, {"partitioner", "murmur2_random"}});
    if (cluster.properties().contains("group.id")) {
      fail_at(setup.where("rdkafka_options"),
              "group.id would make all consumers share the records; each one's @id is its group");
    }
    clock_ = &setup.clock();
    reporter_ = &setup.reporter();
    producer_.emplace(cluster.properties(), *reporter_, *clock_);
    EmbeddedOnly::configure(setup);
  }

  [[nodiscard]] const std::string& name() const override { return stream_name; }
  [[nodiscard]] std::string identity() const override { return "kafka:" + topic; }
  [[nodiscard]] Resuming resuming() const override { return Resuming::ByGroup; }

  [[nodiscard]] std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) override {
    const auto amend = [](StreamRecord& record, std::span<const kafka::Header> headers, Arena&) {
      std::optional<int64_t> nanos;
      for (const auto& [header, value] : headers) {
        if (header == kTagHeader) record.tag = value;
        if (header == kTimeHeader) nanos = parse_integer(value);
        if (header == kEstimatedHeader) record.time_is_estimated = true;
      }
      if (nanos) record.time = instant_from_nanos(*nanos);
      record.time_is_estimated |= !nanos;
    };
    // A command names no consumer.
    if (request.consumer.empty())
      return std::make_unique<kafka::TopicScanner>(cluster.properties(), topic, request, *clock_, amend);
    return std::make_unique<kafka::GroupReader>(cluster.properties(), kafka::Topics{.names = {topic}}, request, *clock_,
                                                amend);
  }

  [[nodiscard]] std::unique_ptr<Broadcast> open_broadcast(const ReadRequest& request) override {
    if (report_topic.empty()) return nullptr;
    return std::make_unique<kafka::TopicBroadcast>(cluster.properties(), report_topic, topic, request, *clock_);
  }

  void send(Chunk& chunk, const FieldPath* partition_key, const std::function<void(Batch&)>& prepare) override {
    const uint64_t taken = producer_->send(chunk, [&](const kafka::Producer::Produce& produce) {
      chunk.for_each_batch([&](Batch& batch) {
        prepare(batch);
        encode(batch, partition_key, produce);
      });
    });
    count_written(taken);
  }

  void check_transactions(const Stream& input, const TransactionalStream& other) const override {
    const auto* source = dynamic_cast<const Kafka*>(&input);
    if (source == nullptr || source->cluster.brokers() != cluster.brokers())
      fail("exactly_once needs {} to be a Kafka stream with the same brokers as {}", input.name(), stream_name);
    if (const auto& second = dynamic_cast<const Kafka&>(other); second.cluster.properties() != cluster.properties())
      fail("exactly_once writes to {} and {} with one client, so only their topics may differ", stream_name,
           second.name());
    for (const auto& [property, value] : source->cluster.properties()) {
      const bool is_incremental =
          (property == "partition.assignment.strategy" && value.find("cooperative") != std::string::npos) ||
          (property == "group.protocol" && value == "consumer");
      if (is_incremental)
        fail("exactly_once needs rebalances that revoke every partition, but {} is {}", property, value);
    }
  }

  [[nodiscard]] std::unique_ptr<TransactionalWriter> open_writer(StreamReader& reader, Reporter& reporter,
                                                                 const Waker& waker) const override {
    const auto encode_rows = [](const StagedRows& rows, const kafka::Producer::Produce& produce) {
      dynamic_cast<const Kafka&>(*rows.stream).encode(rows.batch, rows.partition_key, produce);
    };
    return std::make_unique<kafka::TransactionalProducer>(
        cluster.properties(), dynamic_cast<kafka::GroupReader&>(reader), encode_rows, reporter, *clock_, waker);
  }

  void count_written(uint64_t records) const override {
    reporter_->count_in(records);
    reporter_->count_out(records);
  }

 private:
  void encode(const Batch& batch, const FieldPath* partition_key, const kafka::Producer::Produce& produce) const {
    kafka::ProducerRecord message{topic};
    std::string json;
    for (const Record& record : batch.records) {
      const Value* value = partition_key != nullptr ? partition_key->find(record) : nullptr;
      const std::string key = value != nullptr ? to_text(*value) : "";
      const std::string time = std::to_string(epoch_nanos(record.time));
      json.clear();
      append_json(json, record.object());
      message.value = json;
      message.key = key.empty() ? std::nullopt : std::optional<std::string_view>(key);
      message.headers = {{kTagHeader, batch.tag}, {kTimeHeader, time}};
      if (record.time_is_estimated) message.headers.push_back({kEstimatedHeader, ""});
      produce(message);
    }
  }

  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  std::optional<kafka::Producer> producer_;
};

const Register<Kafka> registered{"kafka"};

}  // namespace
}  // namespace lagline
