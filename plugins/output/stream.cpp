#include "pipeline/buffer/buffered_output.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/stream/embedded_stream.h"
#include "pipeline/stream/transactional_query.h"
#include "plugins/shared/inject.h"

namespace lagline {
namespace {

struct StreamOutput final : OptionallyBufferedOutput, TransactionalOutput {
  std::string stream_name;
  std::optional<FieldPath> partition_key;
  bool exactly_once = false;
  std::optional<Inject> inject;

  static void describe(Schema<StreamOutput>& s) {
    s.summary(
        "Appends records to a stream: at once, or by the rules of a <buffer> if it has one. A Kafka or Kinesis stream "
        "has a buffer, which by default is sent at once and tried for ever.");
    s.option("stream", &StreamOutput::stream_name).required().help("The name of the <stream> to append to.");
    s.option("partition_key", &StreamOutput::partition_key)
        .help("Field whose value chooses the shard. Without it, or where a record lacks it, records spread evenly.");
    s.option("exactly_once", &StreamOutput::exactly_once)
        .defaults_to("false")
        .help(
            "Write the rows of a stream_sql source to a Kafka stream in transactions, together with its group's "
            "offsets, and without a buffer. See kafka-exactly-once.md.");
    s.section("inject", &StreamOutput::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    if (exactly_once) return configure_transactions(setup);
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
    if (!exactly_once) return OptionallyBufferedOutput::write(batch, transaction);
    if (inject) inject->apply(batch);
    StagedRows rows{Batch(batch.tag), transactional_, partition_key ? &*partition_key : nullptr, reporter_,
                    deliveries_};
    for (const Record& record : batch.records) rows.batch.add_copy(record);
    query_->stage(std::move(rows), transaction);
  }

  [[nodiscard]] bool counts_its_deliveries() const override {
    return exactly_once || OptionallyBufferedOutput::counts_its_deliveries();
  }
  [[nodiscard]] const TransactionalStream* transactional_stream() const override { return transactional_; }
  void write_for(const TransactionalQuery& query) override { query_ = &query; }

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
  void configure_transactions(const Setup& setup) {
    transactional_ = dynamic_cast<TransactionalStream*>(&setup.stream());
    if (transactional_ == nullptr) fail_at(setup.where("exactly_once"), "exactly_once is for Kafka streams only");
    if (has_buffer_section()) fail("with exactly_once, rows wait for a transaction, and not in a <buffer>");
    reporter_ = &setup.reporter();
    deliveries_ = &setup.components().deliveries_of(*reporter_, setup.clock());
  }

  EmbeddedStream* embedded_ = nullptr;  // one of these two
  RemoteStream* remote_ = nullptr;

  // With exactly_once, in their place.
  const TransactionalStream* transactional_ = nullptr;
  const TransactionalQuery* query_ = nullptr;
  Reporter* reporter_ = nullptr;
  DeliveryStats* deliveries_ = nullptr;
};

const Register<StreamOutput> registered{"stream"};

}  // namespace
}  // namespace lagline
