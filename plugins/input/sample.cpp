#include <algorithm>

#include "formats/json.h"
#include "pipeline/plugin/source.h"

namespace lagline {
namespace {

constexpr Duration kSecond = std::chrono::seconds(1);
constexpr size_t kRecordsAtOnce = 2048;

struct Sample final : Source {
  std::string tag;
  Parameter sample;
  int64_t rate = 1;
  int64_t size = 1;
  std::optional<std::string> auto_increment_key;

  static void describe(Schema<Sample>& s) {
    s.summary("Makes up records at a steady rate, for trying a config. With --once it emits one time.");
    s.from_fluentd();
    s.option("tag", &Sample::tag).required().help("Tag of the records.");
    s.option("sample", &Sample::sample)
        .alias("dummy")
        .defaults_to(R"({"message":"sample"})")
        .help("A JSON object, or an array of them to go round.");
    s.option("rate", &Sample::rate).defaults_to("1").at_least("1").at_most("1000000000").help("Emits in a second.");
    s.option("size", &Sample::size).defaults_to("1").at_least("1").at_most("1000000").help("Records in an emit.");
    s.option("auto_increment_key", &Sample::auto_increment_key).help("Field that numbers the records from 0.");
  }

  void configure(const Setup& setup) {
    clock_ = &setup.clock();
    const Result<Value> value = JsonReader().read(sample.value, arena_);
    if (!value) fail_at(sample.value_at, "sample: {}", value.reason());
    const std::span<const Value> objects = value->is_array() ? value->items() : std::span(&*value, 1);
    if (objects.empty() || !std::ranges::all_of(objects, &Value::is_object)) {
      fail_at(sample.value_at, "sample must be a JSON object, or an array of them");
    }
    samples_.assign(objects.begin(), objects.end());
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    next_due_ = clock_->now();
  }

  Duration poll() override {
    const Instant now = clock_->now();
    const Duration interval = kSecond / rate;
    if (owed_ == 0) {
      // After a blocked pipeline or a step of the clock, at most a second is made up for.
      next_due_ = std::clamp(next_due_, now - kSecond, now + interval);
      if (now < next_due_) return next_due_ - now;
      const int64_t emits = (now - next_due_) / interval + 1;
      next_due_ += emits * interval;
      owed_ = emits * size;
    }
    emit_some(now);
    return kPollAgain;
  }

  void drain() override {
    for (owed_ = size; owed_ > 0;) emit_some(clock_->now());
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return {tag}; }

 private:
  void emit_some(Instant now) {
    Batch batch(tag);
    for (; owed_ > 0 && batch.records.size() < kRecordsAtOnce; --owed_, ++made_) {
      Record& record = batch.add(now, samples_[made_ % samples_.size()]);
      if (auto_increment_key) record.set(*auto_increment_key, Value::integer(made_));
    }
    emitter_->emit(std::move(batch));
  }

  Arena arena_;
  std::vector<Value> samples_;
  const Clock* clock_ = nullptr;
  Emitter* emitter_ = nullptr;
  Instant next_due_;
  int64_t owed_ = 0;
  int64_t made_ = 0;
};

const Register<Sample> registered{"sample"};
const Register<Sample> registered_by_old_name{"dummy"};

}  // namespace
}  // namespace lagline
