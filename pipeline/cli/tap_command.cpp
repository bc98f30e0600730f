#include "pipeline/cli/tap_command.h"

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/cli/daemon_call.h"
#include "pipeline/tap/tap_queue.h"
#include "pipeline/tap/tap_server.h"

namespace lagline {
namespace {

/// Prints a tap's records, through any number of reloads.
class TapPrinter {
 public:
  TapPrinter(const Host& host, const Interruption& interruption, int64_t count)
      : host_(host), interruption_(interruption), wanted_(count) {}

  [[nodiscard]] bool is_done() const { return printed_ == wanted_ || interruption_.has_come(); }
  [[nodiscard]] bool has_tapped() const { return has_tapped_; }

  /// Returns when it is done, or the answer has ended. False if that was only the table of plugins. Throws Error if
  /// the daemon refuses.
  bool follow(DaemonCall& call) {
    is_tapping_ = false;
    while (!is_done()) {
      const std::optional<std::string> lines = call.read_lines();
      if (!lines) break;
      for (std::string_view rest = *lines; !rest.empty() && !is_done();) {
        rest.starts_with('{') ? print_records(rest) : note(take_line(rest));
      }
      tell_of_skipped();
    }
    if (!error_.empty()) fail("{}", trim(error_ + '\n' + plugins_));
    host_.print(plugins_);
    // The daemon could not say so.
    may_have_skipped_more_ |= is_tapping_ && !is_done();
    return plugins_.empty();
  }

  void tell_totals() const {
    if (!has_tapped_) return;
    tell(fmt::format("Printed {}, and skipped {}{}.", describe_records(printed_),
                     may_have_skipped_more_ ? "at least " : "", skipped_));
  }

 private:
  void print_records(std::string_view& rest) {
    const std::string_view all = rest;
    for (int64_t taken = printed_; taken < wanted_ && rest.starts_with('{'); ++taken) take_line(rest);
    const std::string_view records = all.substr(0, all.size() - rest.size());
    const size_t written = host_.write_output(records, [this] { return interruption_.has_come(); });
    printed_ += std::ranges::count(records.substr(0, written), '\n');
  }

  void note(std::string_view line) {
    if (take_prefix(line, TapQueue::kSkipped)) {
      skipped_ += parse_integer(line).value_or(0);
    } else if (take_prefix(line, TapServer::kTapping)) {
      if (has_tapped_) tell("The daemon has reloaded. Records that passed meanwhile are neither shown nor counted.");
      tell(fmt::format("Tapping {}.", line));
      has_tapped_ = is_tapping_ = true;
    } else if (take_prefix(line, TapServer::kEnd)) {
      is_tapping_ = false;
    } else if (take_prefix(line, TapServer::kError)) {
      error_ = fmt::format("{}{}", has_tapped_ ? "after a reload, " : "", line);
    } else if (take_prefix(line, TapServer::kPlugin)) {
      plugins_.append(line) += '\n';
    }
  }

  void tell_of_skipped() {
    const Duration now = host_.clock.uptime();
    if (skipped_ == skipped_when_told_ || now < told_at_ + std::chrono::seconds(1)) return;
    tell(fmt::format("Skipped {} records, which came faster than they were read.", skipped_ - skipped_when_told_));
    skipped_when_told_ = skipped_;
    told_at_ = now;
  }

  const Host& host_;
  const Interruption& interruption_;
  const int64_t wanted_;
  int64_t printed_ = 0;
  int64_t skipped_ = 0;
  int64_t skipped_when_told_ = 0;
  Duration told_at_{0};
  bool has_tapped_ = false;
  bool is_tapping_ = false;
  bool may_have_skipped_more_ = false;
  std::string error_;
  std::string plugins_;
};

}  // namespace

int TapCommand::run(const Host& host) const {
  const std::string folder = find_root_dir(host);
  set_log_level(LogLevel::Warn);
  const Interruption interruption;
  TapPrinter printer(host, interruption, count);
  int status = 0;
  while (status == 0 && !printer.is_done()) {
    std::optional<DaemonCall> call;
    try {
      call = DaemonCall::make(folder, std::string(kTapRequest) + id, interruption);
      if (!call && !printer.is_done()) {
        printer.has_tapped() ? fail("the daemon has stopped") : fail_for_no_daemon(folder);
      }
    } catch (const Error& error) {
      log(LogLevel::Error, "{}", error.what());
      status = kNoAnswer;
    }
    if (call && !printer.follow(*call)) break;
  }
  printer.tell_totals();
  return status;
}

}  // namespace lagline
