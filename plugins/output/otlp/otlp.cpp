#include "formats/otlp/request_writer.h"
#include "pipeline/buffer/bisect.h"
#include "pipeline/buffer/buffered_output.h"
#include "plugins/output/otlp/exporter.h"
#include "plugins/shared/json_text.h"

namespace lagline {
namespace {

struct OtlpOutput final : BufferedOutput {
  OtlpExporter exporter;
  StringPairs resource;
  ByteSize request_size_limit;

  static void describe(Schema<OtlpOutput>& s) {
    s.summary(
        "Sends records as OpenTelemetry's logs, by gRPC or by HTTP as protobuf or JSON. One that the receiver refuses "
        "is set aside alone. See [OpenTelemetry](../opentelemetry.md).");
    s.include(&OtlpOutput::exporter);
    s.option("resource", &OtlpOutput::resource).help("Attributes of the resource, for records that have none.");
    s.option("request_size_limit", &OtlpOutput::request_size_limit)
        .defaults_to("4m")
        .at_least("1k")
        .at_most("1g")
        .help("Requests stay below this size, unpacked. A record that is larger is sent alone.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    reporter_ = &setup.reporter();
    exporter.configure(setup);
    for (const auto& [key, text] : resource) resource_.push_back({key, Value::text(text)});
    // A chunk is in memory whole while it is sent.
    configure_buffer(setup, exporter.shown().substr(exporter.shown().find("://") + 3),
                     {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void send(Chunk& chunk) override {
    otlp::RequestWriter writer(exporter.format(), Value::object(resource_));
    chunk.for_each_batch([&](Batch& batch) {
      for (const Record& record : batch.records) writer.add(record);
    });
    count_replaced_bytes(writer.replaced_bytes(), *reporter_);
    const size_t limit = request_size_limit.bytes - otlp::kGrpcPrefixSize;
    send_in_parts(chunk, writer.counts_within(limit), [&](uint64_t first, uint64_t count) {
      OtlpExporter::Answer answer = exporter.send(writer.request(first, count), [&] { return chunk.is_cancelled(); });
      chunk.count_discarded(std::min(answer.partial.rejected, count));
      if (!answer.partial.message.empty()) {
        reporter_->count_event("partial_success", 1, [&] { return answer.partial.message; });
      }
      return std::move(answer.refusal);
    });
  }

 private:
  Reporter* reporter_ = nullptr;
  std::vector<Field> resource_;
};

const Register<OtlpOutput> registered{"otlp"};

}  // namespace
}  // namespace lagline
