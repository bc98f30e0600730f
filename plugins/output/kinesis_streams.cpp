#include "formats/gzip.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/kinesis/writer.h"
#include "plugins/shared/inject.h"
#include "plugins/shared/one_by_one.h"

namespace lagline {
namespace {

struct KinesisStreams final : BufferedOutput {
  kinesis::Client client;
  Parameter stream_name;
  std::optional<FieldPath> partition_key;
  std::optional<FieldPath> data_key;
  bool chomp_record = false;
  std::optional<std::string> compression;
  int64_t batch_request_max_count = 0;
  ByteSize batch_request_max_size;
  ByteSize max_record_size;
  std::unique_ptr<Formatter> formatter;
  std::optional<Section> inject_section;

  static void describe(Schema<KinesisStreams>& s) {
    using Self = KinesisStreams;
    s.summary("Puts records into a Kinesis stream. Entries that fail are sent again, and never dropped.");
    s.from_fluentd();
    s.option("stream_name", &Self::stream_name).required().help("The stream, with placeholders.");
    s.include(&Self::client);
    s.option("partition_key", &Self::partition_key)
        .help("The field for the key. A record without it goes to any shard.");
    s.option("data_key", &Self::data_key).help("Send this field's text. A record without it is sent whole.");
    s.option("chomp_record", &Self::chomp_record).defaults_to("false").help("Leave out the last newline.");
    s.option("compression", &Self::compression).one_of({"gzip", "zlib"}).help("Of each record.");
    s.option("batch_request_max_count", &Self::batch_request_max_count)
        .defaults_to("500")
        .at_least("1")
        .at_most("500")
        .help("Records in a call.");
    s.option("batch_request_max_size", &Self::batch_request_max_size)
        .defaults_to("5m")
        .at_most("10m")
        .help("Bytes in a call.");
    s.option("max_record_size", &Self::max_record_size)
        .defaults_to("1m")
        .help("A chunk with a larger record is set aside, after the rest of it is sent.");
    s.section("format", &Self::formatter).defaults_to("json").help("How records are written.");
    s.section("inject", &Self::inject_section).help("As in stdout, but a time is by default text, to the nanosecond.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    client.configure(setup);
    reporter_ = &setup.reporter();
    if (inject_section) {
      Section& section = *inject_section;
      if (section.find("time_type") == nullptr) section.set({"time_type", "string"});
      if (section.find("time_format") == nullptr && section.find("time_type")->value == "string") {
        section.set({"time_format", "%Y-%m-%dT%H:%M:%S.%N%z"});
      }
      lagline::configure(inject_.emplace(), setup.nested(section));
    }
    configure_buffer(setup, fmt::format("{} {}", client.host(), stream_name.value),
                     {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    name_ = Placeholders(stream_name, keys, Placeholders::Context::Text);
  }

  void send(Chunk& chunk) override {
    const kinesis::Writer::Limits limits{static_cast<size_t>(batch_request_max_count), batch_request_max_size.bytes,
                                         max_record_size.bytes};
    kinesis::Writer writer(client, name_.fill(chunk.key(), chunk.id()), limits, chunk, *reporter_);
    OneByOne one_by_one(*formatter);
    chunk.for_each_batch([&](Batch& batch) {
      if (inject_) inject_->apply(batch);
      for (const Record& record : batch.records) {
        const Value* only = data_key ? data_key->find(record) : nullptr;
        std::string data =
            only != nullptr ? to_text(*only) : std::string(one_by_one.format(batch.tag, record.time, record.object()));
        if (chomp_record && data.ends_with('\n')) data.pop_back();
        const Value* key = partition_key ? partition_key->find(record) : nullptr;
        writer.add(compression ? compressed(data) : data, key != nullptr ? to_text(*key) : "");
      }
    });
    writer.finish();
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

const Register<KinesisStreams> registered{"kinesis_streams"};

}  // namespace
}  // namespace lagline
