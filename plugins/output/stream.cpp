#include "pipeline/buffer/buffered_output.h"
#include "pipeline/stream/embedded_stream.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

struct StreamOutput final : OptionallyBufferedOutput {
  std::string stream_name;
  std::optional<FieldPath> partition_key;
  std::optional<Inject> inject;

  static void describe(Schema<StreamOutput>& s) {
    s.summary(
        "Appends records to a stream: at once, or by the rules of a <buffer> if it has one. A Kafka or Kinesis stream "
        "always has a buffer, which by default is sent at once and tried for ever.");
    s.option("stream", &StreamOutput::stream_name).required().help("The name of the <stream> to append to.");
    s.option("partition_key", &StreamOutput::partition_key)
        .help("Field whose value chooses the shard. Without it, or where a record lacks it, records spread evenly.");
    s.section("inject", &StreamOutput::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    embedded_ = dynamic_cast<EmbeddedStream*>(&setup.stream());
    remote_ = dynamic_cast<RemoteStream*>(&setup.stream());
    if (remote_ != nullptr) {
      return configure_buffer(setup, stream_name, {.chunk_limit_size = ByteSize{4 << 20}, .is_a_relay = true});
    }
    // A chunk is appended in one commit, and so is in memory whole.
    configure_buffer_if_given(setup, stream_name, {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void write(Batch& batch, Transaction& transaction) const override {
    transaction.note_stream(stream_name, batch.tag);
    OptionallyBufferedOutput::write(batch, transaction);
  }

  bool offer(Batch& batch, Transaction& transaction) const override {
    transaction.note_stream(stream_name, batch.tag);
    return OptionallyBufferedOutput::offer(batch, transaction);
  }

  void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const override {
    if (counts_its_deliveries()) return OptionallyBufferedOutput::find_queues(tag, queues);
    queues.push_back(embedded_->queue());
  }

  void deliver(Batch& batch, Transaction& transaction) const override {
    if (inject) inject->apply(batch);
    embedded_->append(batch, partition_key ? &*partition_key : nullptr, transaction);
  }

  void send(Chunk& chunk) override {
    if (remote_ == nullptr) return OptionallyBufferedOutput::send(chunk);
    remote_->send(chunk, partition_key ? &*partition_key : nullptr, [this](Batch& batch) {
      if (inject) inject->apply(batch);
    });
  }

 private:
  EmbeddedStream* embedded_ = nullptr;  // one of these two
  RemoteStream* remote_ = nullptr;
};

const Register<StreamOutput> registered{"stream"};

}  // namespace
}  // namespace lagline
