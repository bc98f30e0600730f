#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "formats/encoding.h"
#include "formats/text.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/os/child_process.h"
#include "pipeline/os/waker.h"
#include "plugins/input/exec/output_cutter.h"
#include "plugins/input/network/message_batcher.h"
#include "plugins/parser/line_parser.h"
#include "plugins/shared/extract.h"

namespace lagline::exec {
namespace {

constexpr size_t kPipeSize = 64 << 10;
constexpr Duration kLookForExitAgain = std::chrono::milliseconds(20);
constexpr Duration kTimeToEnd = std::chrono::seconds(1);

class Exec final : public Source {
 public:
  static void describe(Schema<Exec>& s) {
    s.summary("Runs a command, once or at intervals, and parses what it prints. See sources.md.");
    s.from_fluentd();
    s.option("command", &Exec::command_).required().help("A line for /bin/sh.");
    s.option("tag", &Exec::tag_).help("Tag of the records, unless they have their own under tag_key.");
    s.option("tag_key", &Exec::flat_tag_key_).help("The same as in <extract>.");
    s.option("run_interval", &Exec::interval_).at_least("1ms").help("Time between runs. Without it, there is one run.");
    s.option("command_timeout", &Exec::timeout_).at_least("1ms").help("A run that takes longer is ended.");
    s.option("connect_mode", &Exec::errors_)
        .one_of({"read", "read_with_stderr"})
        .defaults_to("read")
        .help("Whether standard error is parsed too, or discarded.");
    s.option("encoding", &Exec::encoding_name_).help("What the output is converted from, if it is not UTF-8.");
    s.section("parse", &Exec::parser_).defaults_to("tsv").help("How the output becomes records.");
    s.section("extract", &Exec::extract_).help("Fields that give the tag and the time.");
  }

  void configure(const Setup& setup) {
    if (trim(command_).empty()) fail_at(setup.where("command"), "command: it cannot be empty");
    const Section* extract = setup.section().find_section("extract");
    if (flat_tag_key_) {
      if (extract != nullptr) fail_at(flat_tag_key_->key_at, "tag_key belongs within <extract>");
      const Section implied{.name = "extract", .at = flat_tag_key_->key_at, .parameters = {*flat_tag_key_}};
      lagline::configure(extract_, setup.nested(implied));
    }
    has_tag_key_ = flat_tag_key_ || (extract != nullptr && extract->find("tag_key") != nullptr);
    if (!tag_ && !has_tag_key_) fail("exec needs tag, or tag_key in <extract>");
    framing_ = framing_for(setup.section().find_section("parse"));
    if (encoding_name_) located_at(setup.where("encoding"), [&] { use_encoding(Encoding(*encoding_name_)); });
    reporter_ = &setup.reporter();
    clock_ = &setup.clock();
    components_ = &setup.components();
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    stats_ = &*std::ranges::find_if(components_->task_stats, [&](const TaskStats& each) { return &each.task == this; });
    batcher_.open(emitter, *reporter_);
    next_run_ = clock_->uptime() + interval_.value_or(Duration::zero());
  }

  Duration poll() override {
    if (child_) return follow_run();
    if (!next_run_) return kSleepUntilWoken;
    const Duration now = clock_->uptime();
    if (now < *next_run_) return std::min(*next_run_ - now, kSleepUntilWoken);
    begin_run();
    return kPollAgain;
  }

  [[nodiscard]] int wake_descriptor() const override { return output_.get(); }

  void drain() override {
    if (!child_) begin_run();
    while (child_ && !emitter_->stopping()) {
      const Duration sleep = follow_run();
      if (sleep == kPollAgain) continue;
      emitter_->flush();
      emitter_->waker().wait(sleep, output_.get());
    }
  }

  void stop() override {
    if (child_) cut_run_short();
  }

  [[nodiscard]] std::vector<std::string> tags() const override {
    return has_tag_key_ ? Source::tags() : std::vector{own_tag()};
  }

 private:
  [[nodiscard]] OutputCutter::Framing framing_for(const Section* parse) const {
    using Framing = OutputCutter::Framing;
    if (parser_->grouping() != nullptr) return Framing::Whole;
    const Parameter* type = parse != nullptr ? find_system_parameter(*parse, "@type") : nullptr;
    if (type == nullptr) return Framing::Lines;
    return type->value == "json" ? Framing::Json : type->value == "msgpack" ? Framing::Msgpack : Framing::Lines;
  }

  void use_encoding(Encoding encoding) {
    if (encoding.is_utf8()) return;
    if (framing_ == OutputCutter::Framing::Msgpack) fail("encoding does not apply to MessagePack");
    if (encoding.unit_size() > 1)
      fail("exec cannot find the lines in {}; pipe the command through iconv", encoding.name());
    // In Shift_JIS and its like, the second byte of a character may look like a brace or a backslash.
    if (framing_ == OutputCutter::Framing::Json) framing_ = OutputCutter::Framing::Lines;
    encoding_ = std::move(encoding);
  }

  [[nodiscard]] std::string own_tag() const { return tag_.value_or("exec"); }

  void begin_run() {
    try {
      std::array<int, 2> ends{};
      if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("start", "the command");
      Descriptor reading(ends[0]);
      const Descriptor writing(ends[1]);
      ::fcntl(reading.get(), F_SETFL, O_NONBLOCK);
      child_.emplace(command_, writing.get(), errors_);
      output_ = std::move(reading);
      cutter_ = OutputCutter(framing_);
      began_ = stats_->time_not_blocked();
    } catch (const Error& error) {
      end_run(error.cause());
    }
  }

  Duration follow_run() {
    const bool has_read = read_output();
    // While the pipeline holds this thread up, the command cannot write, and that is not its fault.
    const Duration left = timeout_ ? *timeout_ - (stats_->time_not_blocked() - began_) : kSleepUntilWoken;
    if (!output_ && child_->has_ended()) {
      take(cutter_.take_rest());
      end_run(child_->failure());
    } else if (left <= Duration::zero()) {
      cut_run_short();
      reporter_->count_event("command_timeout", 1, [&] {
        return fmt::format("the command did not end within {}", describe_duration(*timeout_));
      });
    } else if (!has_read) {
      return std::min(left, output_ ? kSleepUntilWoken : kLookForExitAgain);
    }
    return kPollAgain;
  }

  /// False if there is nothing to read now. At the end of the output it closes that.
  bool read_output() {
    if (!output_) return false;
    const ssize_t size = ::read(output_.get(), room_.data(), room_.size());
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) output_ = {};
    if (size <= 0) return false;
    cutter_.append(std::string_view(room_).substr(0, size));
    while (const std::optional<OutputCutter::Piece> piece = cutter_.next()) take(*piece);
    batcher_.flush();
    return true;
  }

  void cut_run_short() {
    child_->send_signal(SIGTERM);
    const auto deadline = std::chrono::steady_clock::now() + kTimeToEnd;
    while ((output_ || !child_->has_ended()) && std::chrono::steady_clock::now() < deadline) {
      if (!read_output()) emitter_->waker().wait(kLookForExitAgain, output_.get());
    }
    child_->send_signal(SIGKILL);
    read_output();
    if (const std::string_view rest = cutter_.take_rest().text; !rest.empty()) {
      reject(rest, "incomplete_message", "the command was ended before it had finished this");
    }
    end_run(std::nullopt);
  }

  void end_run(const std::optional<std::string>& failure) {
    if (failure) reporter_->count_event("command_failed", 1, [&] { return *failure; });
    batcher_.flush();
    child_.reset();
    output_ = {};
    cutter_ = OutputCutter();
    if (!interval_ || !next_run_) return next_run_.reset();
    // The runs that came due meanwhile are skipped.
    *next_run_ += ((clock_->uptime() - *next_run_) / *interval_ + 1) * *interval_;
  }

  void take(const OutputCutter::Piece& piece) {
    if (piece.is_too_large) return reject(piece.text, "message_too_large", "it is longer than 16 MiB");
    if (piece.text.empty()) return;
    Batch& parsed = unsorted_;
    parsed.records.clear();
    parsed.arena().clear();
    const std::string_view text = parsed.arena().copy(in_utf8(piece.text));
    parser_->parse({&text, 1}, parsed, [&](const Parser::BadLine& bad) {
      reject(bad.part.empty() ? text : bad.part, bad.reason, bad.cause);
    });
    for (Record& record : parsed.records) add(record, text);
  }

  std::string_view in_utf8(std::string_view text) {
    if (!encoding_) return text;
    converted_.clear();
    if (const size_t replaced = encoding_->to_utf8(converted_, text); replaced > 0) {
      reporter_->count_event("bytes_replaced", replaced,
                             [&] { return fmt::format("bytes that are not {} were replaced", encoding_->name()); });
    }
    return converted_;
  }

  void add(Record& record, std::string_view text) {
    std::optional<std::string_view> tag = extract_.take_tag(record);
    if (!tag && !tag_) return reject(text, kUnmatchedLine, "it lacks the field that tag_key names");
    if (!tag) tag = tag_;
    if (const auto fault = network::fault_in_tag(*tag)) return reject(text, kUnmatchedLine, *fault);
    const Result<Instant> time = extract_.take_time(record);
    if (!time) return reject(text, kBadTime, time.reason());
    if (*time != record.time) record.set_parsed_time(*time);
    batcher_.batch_for(*tag).add_copy(record);
  }

  void reject(std::string_view text, std::string_view reason, std::string_view cause) {
    reporter_->count_dropped(reason, 1, [&] { return fmt::format("{}; the output is: {}", cause, printable(text)); });
    batcher_.reject(own_tag(), text, clock_->now());
  }

  std::string command_;
  std::optional<std::string> tag_;
  std::optional<Parameter> flat_tag_key_;
  std::optional<Duration> interval_;
  std::optional<Duration> timeout_;
  ChildProcess::Errors errors_ = ChildProcess::Errors::Discarded;
  std::optional<std::string> encoding_name_;
  std::unique_ptr<Parser> parser_;
  Extract extract_;

  bool has_tag_key_ = false;
  OutputCutter::Framing framing_ = OutputCutter::Framing::Lines;
  std::optional<Encoding> encoding_;
  Reporter* reporter_ = nullptr;
  const Clock* clock_ = nullptr;
  const ComponentRegistry* components_ = nullptr;
  const TaskStats* stats_ = nullptr;
  Emitter* emitter_ = nullptr;

  std::optional<Duration> next_run_;  // an uptime
  Duration began_{};                  // in time not blocked
  std::optional<ChildProcess> child_;
  Descriptor output_;
  OutputCutter cutter_;
  network::MessageBatcher batcher_;
  Batch unsorted_{""};  // a record's batch is known only once it is parsed
  std::string room_ = std::string(kPipeSize, '\0');
  std::string converted_;
};

const Register<Exec> registered{"exec"};

}  // namespace
}  // namespace lagline::exec
