#include "pipeline/storage/store.h"
#include "pipeline/stream/consumer.h"
#include "pipeline/stream/raw_records.h"

namespace lagline {
namespace {

constexpr Duration kRetryInterval = std::chrono::seconds(1);

struct StreamSource final : Source {
  Consumer consumer;
  std::string tag;

  static void describe(Schema<StreamSource>& s) {
    s.summary("Emits a stream's records, each with the event time that it was stored with.");
    s.include(&StreamSource::consumer);
    s.option("tag", &StreamSource::tag)
        .required()
        .help("Tag of the records. A * in it is the tag they were stored with.");
  }

  void configure(const Setup& setup) {
    consumer.configure_as(setup, tag);
    reporter_ = &setup.reporter();
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    const std::optional<std::string> saved = emitter.store().get(consumer.key());
    consumer.open(saved ? std::optional<std::string>(ByteReader(*saved).text()) : std::nullopt, FieldSelection::all(),
                  emitter);
    emitter.save(progress());
  }

  Duration poll() override {
    Batch batch(tag);
    records_.clear();
    if (!consumer.read(batch.arena(), records_)) return consumer.is_failing() ? kRetryInterval : kSleepUntilWoken;
    for (const StreamRecord& record : as_objects(records_, objects_, batch.arena(), *reporter_)) {
      Record& copy = batch.add(record.time, record.data);
      copy.metadata = record.metadata;
      copy.trail = record.trail;
      copy.time_is_estimated = record.time_is_estimated;
    }
    if (const size_t star = tag.find('*'); star != std::string::npos) batch.tag.replace(star, 1, records_.front().tag);
    emitter_->emit(std::move(batch), progress());
    return kPollAgain;
  }

  void drain() override {
    while (!emitter_->stopping() && (poll() == kPollAgain || consumer.await_more(*emitter_))) {
    }
  }

  void stop() override {
    emitter_->sync();
    consumer.close();
  }

  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const override { return consumer.backlog(now); }
  [[nodiscard]] std::vector<std::string> tags() const override { return {tag}; }

 private:
  [[nodiscard]] Transaction progress() {
    ByteWriter entry;
    entry.text(consumer.position());
    Transaction transaction;
    transaction.put(consumer.key(), entry.str());
    consumer.acknowledge(consumer.position(), transaction);
    return transaction;
  }

  Reporter* reporter_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::vector<StreamRecord> records_;
  std::vector<StreamRecord> objects_;
};

const Register<StreamSource> registered{"stream"};

}  // namespace
}  // namespace lagline
