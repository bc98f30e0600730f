#include "formats/text.h"
#include "pipeline/kafka/group_reader.h"
#include "pipeline/plugin/parser.h"
#include "pipeline/stream/consumer.h"
#include "plugins/shared/time_reader.h"

namespace lagline {
namespace {

struct KafkaGroup final : Source {
  enum class TagSource { Topic, Record };
  enum class TimeSource { Now, Kafka, Record };

  kafka::Cluster cluster;
  std::string consumer_group;
  std::vector<std::string> topics;
  std::string format;
  std::string message_key;
  bool start_from_beginning = true;
  std::optional<std::string> add_prefix;
  std::optional<std::string> add_suffix;
  TagSource tag_source = TagSource::Topic;
  std::string record_tag_key;
  TimeSource time_source = TimeSource::Now;
  std::string record_time_key;
  std::optional<std::string> time_format;
  std::optional<std::string> kafka_message_key;
  bool add_headers = false;
  std::optional<ByteSize> max_bytes;
  std::optional<ByteSize> min_bytes;
  std::optional<Duration> max_wait_time;

  static void describe(Schema<KafkaGroup>& s) {
    using Self = KafkaGroup;
    s.summary("Reads Kafka topics in a consumer group. Offsets are committed once their records are.");
    s.from_fluentd();
    s.include(&Self::cluster);
    s.option("consumer_group", &Self::consumer_group).required().help("The group's name.");
    s.option("topics", &Self::topics).required().help("Names, or `/patterns/`.");
    s.option("format", &Self::format)
        .one_of({"json", "text", "ltsv", "msgpack"})
        .defaults_to("json")
        .help("Of messages.");
    s.option("message_key", &Self::message_key).defaults_to("message").help("The field for a text message.");
    s.option("start_from_beginning", &Self::start_from_beginning).defaults_to("true").help("Where a new group starts.");
    s.option("add_prefix", &Self::add_prefix).help("Goes before each tag, with a dot.");
    s.option("add_suffix", &Self::add_suffix).help("Goes after it.");
    s.option("tag_source", &Self::tag_source)
        .one_of({"topic", "record"})
        .defaults_to("topic")
        .help("What gives the tag.");
    s.option("record_tag_key", &Self::record_tag_key).defaults_to("tag").help("The field for tag_source record.");
    s.option("time_source", &Self::time_source)
        .one_of({"now", "kafka", "record"})
        .defaults_to("now")
        .help("What gives the time.");
    s.option("record_time_key", &Self::record_time_key).defaults_to("time").help("The field for time_source record.");
    s.option("time_format", &Self::time_format).help("That field's form. Without it, any unambiguous one is read.");
    s.option("kafka_message_key", &Self::kafka_message_key).help("A field for the message's key.");
    s.option("add_headers", &Self::add_headers).defaults_to("false").help("Add the message's headers as fields.");
    s.option("max_bytes", &Self::max_bytes).help("Most to fetch from a partition at once.");
    s.option("min_bytes", &Self::min_bytes).help("Least that a broker should answer with.");
    s.option("max_wait_time", &Self::max_wait_time).help("How long it may wait for that.");
  }

  void configure(const Setup& setup) {
    kafka::Properties own;
    if (max_bytes) own["max.partition.fetch.bytes"] = std::to_string(max_bytes->bytes);
    if (min_bytes) own["fetch.min.bytes"] = std::to_string(min_bytes->bytes);
    if (max_wait_time) own["fetch.wait.max.ms"] = std::to_string(to_millis(*max_wait_time));
    cluster.configure(setup, own);
    for (const std::string& topic : topics) {
      if (topic.size() < 2 || !topic.starts_with('/') || !topic.ends_with('/')) {
        wanted_.names.insert(topic);
      } else {
        located_at(setup.where("topics"), [&] { wanted_.patterns.push_back(Regex::from_config(topic)); });
      }
    }
    reporter_ = &setup.reporter();
    clock_ = &setup.clock();
    if (time_format) located_at(setup.where("time_format"), [&] { time_reader_.add(*time_format); });

    // The time is this plugin's own business, so the parser is given a key that no record has.
    Section parse{.name = "parse", .at = setup.section().at};
    parse.set(format == "text" ? Parameter{"message_key", message_key} : Parameter{"time_key", std::string(1, '\0')});
    parser_ = create<Parser>(setup.nested(parse), format == "text" ? "none" : format);
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    const ReadRequest request{.consumer = consumer_group,
                              .start = start_from_beginning ? Instant::min() : Instant::max(),
                              .waker = &emitter.waker(),
                              .reporter = reporter_};
    reader_.emplace(cluster.properties(), wanted_, request, *clock_,
                    [this](StreamRecord&, std::span<const Header> headers, Arena& arena) {
                      headers_.push_back(arena.copy(headers));
                    });
  }

  Duration poll() override {
    Arena arena;
    messages_.clear();
    headers_.clear();
    if (!reader_->read(arena, messages_)) return kSleepUntilWoken;
    last_read_ = clock_->now();
    for (size_t i = 0; i < messages_.size(); ++i) take(messages_[i], headers_[i]);
    for (auto& [tag, batch] : std::exchange(batches_, {})) emitter_->emit(std::move(batch));
    Transaction after_them;
    after_them.after_commit([this, position = reader_->position()] { reader_->acknowledge(position); });
    emitter_->save(std::move(after_them));
    return kPollAgain;
  }

  void drain() override {
    const Cancelled stopping = [this] { return emitter_->stopping(); };
    while (!stopping() && (poll() == kPollAgain || reader_->await_more(stopping))) {
    }
  }

  void stop() override {
    emitter_->sync();
    reader_->close();
  }

  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override {
    std::optional<Backlog> waiting = backlog_of(*reader_, now, "the topics of " + reporter_->id());
    if (waiting) waiting->last_left = last_read_;
    return waiting;
  }

 private:
  using Header = kafka::Header;

  void take(const StreamRecord& message, std::span<const Header> headers) {
    Batch parsed("");
    const std::string_view text = message.data.as_text();
    if (text.empty()) return reporter_->count_dropped("filtered_out", 1);  // a tombstone
    parser_->parse({&text, 1}, parsed, [&](const Parser::BadLine& bad) { reject(message, bad.reason, bad.cause); });
    for (Record& record : parsed.records) {
      if (kafka_message_key) record.set(*kafka_message_key, Value::text(message.partition_key));
      for (const Header& header : add_headers ? headers : std::span<const Header>())
        record.set(header.name, Value::text(header.value));
      const Result<Instant> time = time_of(record, message);
      if (!time) return reject(message, "bad_time", time.reason());
      const Value* own_tag = tag_source == TagSource::Record ? record.find(record_tag_key) : nullptr;
      const std::string tag = tag_for(own_tag != nullptr && own_tag->is_text() ? own_tag->as_text() : message.tag);
      if (time_source != TimeSource::Now) record.set_parsed_time(*time);
      batches_.try_emplace(tag, tag).first->second.add_copy(record);
    }
  }

  [[nodiscard]] Result<Instant> time_of(const Record& record, const StreamRecord& message) const {
    if (time_source != TimeSource::Record) return time_source == TimeSource::Now ? record.time : message.arrival;
    const Value* value = record.find(record_time_key);
    return value != nullptr ? time_reader_.read(*value, record.time) : Failure{"it has no time field"};
  }

  [[nodiscard]] std::string tag_for(std::string_view middle) const {
    return fmt::format("{}{}{}", add_prefix ? *add_prefix + '.' : "", middle, add_suffix ? '.' + *add_suffix : "");
  }

  void reject(const StreamRecord& message, std::string_view reason, std::string_view cause) {
    reporter_->count_dropped(reason, 1, [&] {
      return fmt::format("offset {} of {} [{}]: {}", message.index, message.tag, message.shard, cause);
    });
    emitter_->emit(Batch(tag_for(message.tag)), {},
                   [text = std::string(message.data.as_text()), now = clock_->now()](Batch&, Batch& rejected) {
                     rejected.add(now).set_text("unmatched_line", text);
                   });
  }

  kafka::Topics wanted_;
  Reporter* reporter_ = nullptr;
  const Clock* clock_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::unique_ptr<Parser> parser_;
  TimeReader time_reader_{TimeZone::local()};
  std::optional<kafka::GroupReader> reader_;
  std::atomic<Instant> last_read_;
  std::vector<StreamRecord> messages_;
  std::vector<std::span<const Header>> headers_;  // by message
  std::map<std::string, Batch> batches_;
};

const Register<KafkaGroup> registered{"kafka_group"};

}  // namespace
}  // namespace lagline
