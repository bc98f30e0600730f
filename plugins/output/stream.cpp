#include "pipeline/stream/stream.h"

#include "pipeline/buffer/buffered_output.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

struct StreamOutput final : OptionallyBufferedOutput {
  std::string stream_name;
  std::optional<FieldPath> partition_key;
  std::optional<Inject> inject;

  static void describe(Schema<StreamOutput>& s) {
    s.summary("Appends records to a stream exactly once: at once, or by the rules of a <buffer> if it has one.");
    s.option("stream", &StreamOutput::stream_name).required().help("The name of the <stream> to append to.");
    s.option("partition_key", &StreamOutput::partition_key)
        .help("Field whose value chooses the shard. Without it, or where a record lacks it, records spread evenly.");
    s.section("inject", &StreamOutput::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    stream_ = &setup.stream();
    // A chunk is appended in one commit, and so is in memory whole.
    configure_buffer_if_given(setup, stream_name, {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void write(Batch& batch, Transaction& transaction) const override {
    transaction.note_stream(stream_name);
    OptionallyBufferedOutput::write(batch, transaction);
  }

  bool offer(Batch& batch, Transaction& transaction) const override {
    transaction.note_stream(stream_name);
    return OptionallyBufferedOutput::offer(batch, transaction);
  }

  void deliver(Batch& batch, Transaction& transaction) const override {
    if (inject) inject->apply(batch);
    stream_->append(batch, partition_key ? &*partition_key : nullptr, transaction);
  }

 private:
  Stream* stream_ = nullptr;
};

const Register<StreamOutput> registered{"stream"};

}  // namespace
}  // namespace lagline
