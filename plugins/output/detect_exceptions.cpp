#include "formats/text.h"
#include "pipeline/plugin/output.h"
#include "plugins/shared/joining.h"

namespace lagline {
namespace {

class TraceJoiner final : public HoldingFilter {
 public:
  struct Options {
    std::optional<std::string> key;
    std::vector<std::string> languages;
    std::optional<std::string> stream_key;
    Duration timeout{};
    int64_t max_lines = 0;
    int64_t max_bytes = 0;
    bool forces_line_breaks = false;

    static void describe(Schema<Options>& s) {
      s.option("message", &Options::key).help("Field that has the text. By default `message`, or else `log`.");
      s.option("languages", &Options::languages)
          .defaults_to("all")
          .help("Whose stack traces to join: java, js, csharp, python, go, ruby, php or dart.");
      s.option("stream", &Options::stream_key)
          .help("Keep records apart that differ in this field. stdout and stderr in `stream` always are.");
      s.option("multiline_flush_interval", &Options::timeout)
          .defaults_to("5s")
          .at_least("1ms")
          .help("A trace ends when it has had no line for this long.");
      s.option("max_lines", &Options::max_lines).defaults_to("1000").at_least("0").help("End it here; 0 for no limit.");
      s.option("max_bytes", &Options::max_bytes).defaults_to("0").at_least("0").help("Likewise, for its text.");
      s.option("force_line_breaks", &Options::forces_line_breaks)
          .defaults_to("true")
          .help("Put LF after a line that does not end in one, as those of the cri parser.");
    }
  };

  explicit TraceJoiner(Options options) : options_(std::move(options)), detector_(options_.languages) {}

  void append_group_key(const Record& record, std::string& key) const override {
    append_stream(record, "stream", key);
    if (options_.stream_key) append_text(key, member(record.object(), *options_.stream_key));
  }

  [[nodiscard]] Place place_of(const Record& record, std::span<const Record> group, std::string& bytes) const override {
    const Value text = member(record.object(), key_of(record));
    if (!text.is_text()) return Place::Outside;
    auto state = read_state<State>(bytes);
    Place place = place_for(detector_.advance(text.as_text(), state.steps));
    if (place == Place::Outside) return place;

    // The rest of a trace that is too long becomes a further record.
    const size_t size = text.as_text().size();
    if (is_over(group.size() + 1, options_.max_lines) || is_over(state.size + size, options_.max_bytes)) {
      place = place == Place::Last ? Place::Outside : Place::First;
    }
    state.size = static_cast<uint32_t>(size) + (place == Place::First ? 0 : state.size);
    write_state(state, bytes);
    return place;
  }

  void join(std::span<const Record> group, Batch& batch) const override {
    std::string text;
    std::string_view line = "\n";
    for (const Record& record : group) {
      if (options_.forces_line_breaks && !line.ends_with('\n')) text += '\n';
      text += line = text_in(record, key_of(record));
    }
    batch.add(group.front()).set_text(key_of(group.front()), text);
  }

  [[nodiscard]] Duration timeout(std::span<const Record> /*group*/) const override { return options_.timeout; }

 private:
  struct State {
    TraceDetector::State steps;
    uint32_t size;  // of the group's texts
  };

  static bool is_over(size_t amount, int64_t limit) { return limit > 0 && amount > static_cast<size_t>(limit); }

  [[nodiscard]] std::string_view key_of(const Record& record) const {
    if (options_.key) return *options_.key;
    return record.find("message") != nullptr ? "message" : "log";
  }

  const Options options_;
  const TraceDetector detector_;
};

class DetectExceptions final : public Output {
 public:
  static void describe(Schema<DetectExceptions>& s) {
    using Self = DetectExceptions;
    s.summary("Joins the lines of each stack trace, and emits all records again with a shorter tag.");
    s.from_fluentd();
    s.option("remove_tag_prefix", &Self::prefix_).required().help("What to take off the tag, with the dot after it.");
    s.option("@label", &Self::label_).help("Where the records go. By default, to the top of the list that this is in.");
    s.include(&Self::options_);
  }

  void configure(const Setup& setup) {
    routes_ = &setup.routes(label_ ? &*label_ : nullptr);
    reporter_ = &setup.reporter();
    setup.add_joiner(located_at(setup.where("languages"), [&] { return std::make_shared<TraceJoiner>(options_); }));
  }

  [[nodiscard]] bool counts_its_deliveries() const override { return true; }
  [[nodiscard]] bool is_destination() const override { return false; }

  void write(Batch& batch, Transaction& transaction) const override {
    Batch retagged(new_tag(batch.tag));
    retagged.records.reserve(batch.records.size());
    for (const Record& record : batch.records) retagged.add(record);
    routes_->reroute(retagged, transaction, *reporter_);
  }

  void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const override {
    routes_->find_queues(new_tag(tag), queues);
  }

 private:
  [[nodiscard]] std::string new_tag(const std::string& tag) const {
    return tag.starts_with(prefix_ + '.') ? tag.substr(prefix_.size() + 1) : tag;
  }

  std::string prefix_;
  std::optional<Parameter> label_;
  TraceJoiner::Options options_;
  const Routes* routes_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<DetectExceptions> registered{"detect_exceptions"};

}  // namespace
}  // namespace lagline
