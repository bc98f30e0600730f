#include "pipeline/stream/stream.h"

#include "pipeline/plugin/output.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

struct StreamOutput final : Output {
  std::string stream_name;
  std::optional<FieldPath> partition_key;
  std::optional<Inject> inject;

  static void describe(Schema<StreamOutput>& s) {
    s.summary("Appends records to a stream at once, in the same commit as their source's position.");
    s.option("stream", &StreamOutput::stream_name).required().help("The name of the <stream> to append to.");
    s.option("partition_key", &StreamOutput::partition_key)
        .help("Field whose value chooses the shard. Without it, or where a record lacks it, records spread evenly.");
    s.section("inject", &StreamOutput::inject).help("Fields to add to each record.");
  }

  void configure(const Setup& setup) { stream_ = &setup.stream(); }

  void write(Batch& batch, Transaction& transaction) const override {
    if (inject) inject->apply(batch);
    transaction.note_stream(stream_name);
    stream_->append(batch, partition_key ? &*partition_key : nullptr, transaction);
  }

 private:
  Stream* stream_ = nullptr;
};

const Register<StreamOutput> registered{"stream"};

}  // namespace
}  // namespace lagline
