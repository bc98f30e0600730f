#include "formats/json.h"
#include "pipeline/kinesis/reader.h"
#include "pipeline/kinesis/writer.h"
#include "plugins/shared/embedded_only.h"

namespace lagline {
namespace {

struct Kinesis final : RemoteStream {
  std::string own_name;
  std::string stream_name;
  Duration poll_interval{};
  aws::Client client;
  EmbeddedOnly embedded_only;

  static void describe(Schema<Kinesis>& s) {
    s.summary("A stream of Kinesis Data Streams, or of another lagline's kinesis_api. See kinesis-stream.md.");
    s.argument("name", &Kinesis::own_name).required().help("The stream's name in this config.");
    s.option("stream_name", &Kinesis::stream_name).help("Its name in the service, if that is another; or its ARN.");
    s.option("poll_interval", &Kinesis::poll_interval)
        .defaults_to("1s")
        .at_least("10ms")
        .at_most("1m")
        .help("How often each consumer asks each shard. One that is behind asks five times a second.");
    s.include(&Kinesis::client);
    s.include(&Kinesis::embedded_only);
  }

  void configure(const Setup& setup) {
    if (stream_name.empty()) stream_name = own_name;
    client.configure(setup, aws::kKinesis);
    EmbeddedOnly::configure(setup);
    clock_ = &setup.clock();
    reporter_ = &setup.reporter();
  }

  [[nodiscard]] const std::string& name() const override { return own_name; }
  [[nodiscard]] std::string identity() const override { return "kinesis:" + stream_name; }
  [[nodiscard]] Resuming resuming() const override { return Resuming::ByPosition; }

  [[nodiscard]] std::unique_ptr<StreamReader> open_reader(const ReadRequest& request) override {
    return std::make_unique<kinesis::Reader>(client, kinesis::Reader::Settings{stream_name, poll_interval}, request,
                                             *clock_);
  }

  void send(Chunk& chunk, const FieldPath* partition_key, const std::function<void(Batch&)>& prepare) override {
    kinesis::Writer writer(client, stream_name, {}, chunk, *reporter_);
    chunk.for_each_batch([&](Batch& batch) {
      prepare(batch);
      for (const Record& record : batch.records) {
        const Value* key = partition_key != nullptr ? partition_key->find(record) : nullptr;
        writer.add(to_json(record.object()), key != nullptr ? to_text(*key) : "");
      }
    });
    const uint64_t taken = writer.finish();
    reporter_->count_in(taken);
    reporter_->count_out(taken);
  }

 private:
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<Kinesis> registered{"kinesis"};

}  // namespace
}  // namespace lagline
