// The three outputs of fluentd's Kinesis plugin, which differ only in how records become entries.

#include "formats/gzip.h"
#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/kinesis/aggregate.h"
#include "pipeline/kinesis/writer.h"
#include "plugins/shared/inject.h"
#include "plugins/shared/one_by_one.h"

namespace lagline {
namespace {

struct KinesisOutput : BufferedOutput {
  aws::Client client;
  Parameter stream_name;
  std::optional<FieldPath> data_key;
  bool chomp_record = false;
  bool append_new_line = false;
  std::optional<std::string> compression;
  int64_t batch_request_max_count = 0;
  ByteSize batch_request_max_size;
  ByteSize max_record_size;
  std::unique_ptr<Formatter> formatter;
  std::optional<Section> inject_section;

  /// The options whose names or values differ between the outputs.
  struct Variant {
    std::string_view name_option = "stream_name";
    std::string_view request_count = "500";
    std::string_view request_size = "5m";
    std::string_view largest_request = "10m";
    std::string_view record_size = "10m";
  };

  template <class Derived>
  static void describe_variant(Schema<Derived>& s, const Variant& variant) {
    using Self = KinesisOutput;
    s.from_fluentd();
    s.template option<Parameter>(variant.name_option, &Self::stream_name)
        .required()
        .help("The stream's name, with placeholders. A stream of Kinesis may be given by its ARN.");
    s.template option<int64_t>("batch_request_max_count", &Self::batch_request_max_count)
        .defaults_to(variant.request_count)
        .at_least("1")
        .at_most(variant.request_count)
        .help("Records in a call.");
    s.template option<ByteSize>("batch_request_max_size", &Self::batch_request_max_size)
        .defaults_to(variant.request_size)
        .at_most(variant.largest_request)
        .help("Bytes in a call.");
    s.template option<ByteSize>("max_record_size", &Self::max_record_size)
        .defaults_to(variant.record_size)
        .help("A larger record is set aside.");
    s.template include_base<Self>();
  }

  static void describe(Schema<KinesisOutput>& s) {
    using Self = KinesisOutput;
    s.option("data_key", &Self::data_key).help("Send this field's text. A record without it is sent whole.");
    s.option("chomp_record", &Self::chomp_record).defaults_to("false").help("Leave out the last newline.");
    s.option("compression", &Self::compression).one_of({"gzip", "zlib"}).help("Of each record.");
    s.include(&Self::client);
    s.section("format", &Self::formatter).defaults_to("json").help("How records are written.");
    s.section("inject", &Self::inject_section).help("As in stdout, but a time is by default text, to the nanosecond.");
    describe_buffer(s);
  }

  void configure(const Setup& setup, const aws::Service& service = aws::kKinesis) {
    client.configure(setup, service);
    reporter_ = &setup.reporter();
    if (inject_section) {
      Section& section = *inject_section;
      if (section.find("time_type") == nullptr) section.set({"time_type", "string"});
      if (section.find("time_format") == nullptr && section.find("time_type")->value == "string") {
        section.set({"time_format", "%Y-%m-%dT%H:%M:%S.%N%z"});
      }
      lagline::configure(inject_.emplace(), setup.nested(section));
    }
    configure_buffer(setup, fmt::format("{} {}", client.endpoint().host, stream_name.value),
                     {.chunk_limit_size = ByteSize{8 << 20}});
  }

  [[nodiscard]] std::string destination_of(const ChunkKey& key) const override { return name_.fill(key, ""); }

  void use_chunk_keys(const ChunkKeys& keys) override {
    name_ = Placeholders(stream_name, keys, Placeholders::Context::Text);
  }

 protected:
  [[nodiscard]] kinesis::Writer::Limits limits() const {
    return {static_cast<size_t>(batch_request_max_count), batch_request_max_size.bytes, max_record_size.bytes};
  }

  [[nodiscard]] kinesis::Writer writer_for(Chunk& chunk, const kinesis::Writer::Limits& within) const {
    return {client, name_.fill(chunk.key(), chunk.id()), within, chunk, *reporter_};
  }

  /// Hands over each record with the bytes that stand for it.
  void for_each_data(Chunk& chunk, const std::function<void(const Record&, std::string_view)>& take) const {
    OneByOne one_by_one(*formatter);
    chunk.for_each_batch([&](Batch& batch) {
      if (inject_) inject_->apply(batch);
      for (const Record& record : batch.records) {
        const Value* only = data_key ? data_key->find(record) : nullptr;
        std::string data =
            only != nullptr ? to_text(*only) : std::string(one_by_one.format(batch.tag, record.time, record.object()));
        if (chomp_record && data.ends_with('\n')) data.pop_back();
        if (append_new_line && !data.ends_with('\n')) data += '\n';
        take(record, compression ? compressed(data) : data);
      }
    });
  }

 private:
  [[nodiscard]] std::string compressed(std::string_view data) const {
    std::string out;
    compression == "gzip" ? append_gzip(out, data) : append_zlib(out, data);
    return out;
  }

  Reporter* reporter_ = nullptr;
  std::optional<Inject> inject_;
  Placeholders name_;
};

struct KinesisStreams final : KinesisOutput {
  std::optional<FieldPath> partition_key;

  static void describe(Schema<KinesisStreams>& s) {
    s.summary("Puts records into a Kinesis stream. Entries that fail are sent again, and never dropped.");
    describe_variant(s, {});
    s.option("partition_key", &KinesisStreams::partition_key)
        .help("The field for the key. A record without it goes to any shard.");
  }

  void send(Chunk& chunk) override {
    kinesis::Writer writer = writer_for(chunk, limits());
    for_each_data(chunk, [&](const Record& record, std::string_view data) {
      const Value* key = partition_key ? partition_key->find(record) : nullptr;
      writer.add(data, key != nullptr ? to_text(*key) : "");
    });
    writer.finish();
  }
};

struct KinesisAggregated final : KinesisOutput {
  std::string fixed_partition_key;

  static void describe(Schema<KinesisAggregated>& s) {
    s.summary("Puts records into a Kinesis stream, many in each entry, as the Kinesis Producer Library does.");
    describe_variant(s, {.request_count = "100000", .request_size = "1m"});
    s.option("fixed_partition_key", &KinesisAggregated::fixed_partition_key)
        .help("The key of every entry. Without it, each goes to any shard.");
  }

  void send(Chunk& chunk) override {
    const kinesis::Writer::Limits each = limits();
    kinesis::Writer writer = writer_for(chunk, {.records = 1, .record_bytes = each.record_bytes});
    // Consumers discard an entry whose inner key belongs to another shard.
    kinesis::Aggregate aggregate(writer.next_key(fixed_partition_key));
    const auto put = [&] {
      if (aggregate.records() == 0) return;
      writer.add(aggregate.bytes(), aggregate.key(), aggregate.records());
      aggregate = kinesis::Aggregate(writer.next_key(fixed_partition_key));
    };
    for_each_data(chunk, [&](const Record&, std::string_view data) {
      // So a record that is too large stands alone, and only it is refused.
      const bool is_too_large = aggregate.size_with(data) > std::min(each.bytes, each.record_bytes);
      if (is_too_large || aggregate.records() == each.records) put();
      aggregate.add(data);
    });
    put();
    writer.finish();
  }
};

struct KinesisFirehose final : KinesisOutput {
  static void describe(Schema<KinesisFirehose>& s) {
    s.summary("Puts records into an Amazon Data Firehose stream. Entries that fail are sent again, and never dropped.");
    describe_variant(
        s,
        {.name_option = "delivery_stream_name", .request_size = "4m", .largest_request = "4m", .record_size = "1000k"});
    s.option<bool>("append_new_line", &KinesisOutput::append_new_line)
        .defaults_to("true")
        .help("End each record with a newline, before any compression.");
  }

  void configure(const Setup& setup) {
    // Firehose would refuse the whole call for a larger one.
    max_record_size = std::min(max_record_size, ByteSize{1'024'000});
    KinesisOutput::configure(setup, aws::kFirehose);
  }

  void send(Chunk& chunk) override {
    kinesis::Writer writer = writer_for(chunk, limits());
    for_each_data(chunk, [&](const Record&, std::string_view data) { writer.add(data, {}); });
    writer.finish();
  }
};

const Register<KinesisStreams> kinesis_streams_registered{"kinesis_streams"};
const Register<KinesisAggregated> kinesis_aggregated_registered{"kinesis_streams_aggregated"};
const Register<KinesisFirehose> kinesis_firehose_registered{"kinesis_firehose"};

}  // namespace
}  // namespace lagline
