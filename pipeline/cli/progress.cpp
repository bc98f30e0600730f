#include "pipeline/cli/progress.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <utility>

#include "pipeline/log.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEraseLine = "\r\x1B[K";

/// There is one terminal, and Kafka's threads log to it too.
struct ProgressLine {
  const std::chrono::steady_clock::time_point program_start = std::chrono::steady_clock::now();
  std::mutex mutex;
  bool is_shown = false;
  bool is_given_up = false;

  void erase() {
    if (std::exchange(is_shown, false)) std::fputs(kEraseLine, stderr);
  }
} progress_line;

bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

}  // namespace

Progress::Progress() : on_terminal_(::isatty(STDERR_FILENO) == 1), due_(progress_line.program_start + 500ms) {}

Progress::~Progress() {
  const std::lock_guard lock(progress_line.mutex);
  progress_line.erase();
}

Host Progress::host() {
  log_to([](std::string_view line) {
    const std::lock_guard lock(progress_line.mutex);
    progress_line.erase();
    std::fputs(fmt::format("{}\n", line).c_str(), stderr);
  });
  Host host = Host::system();
  struct stat output {};
  if (::fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) return host;
  // What goes into a pipe may reach the terminal at any time, by way of grep or jq.
  const bool is_pipe = S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode);
  host.write_output = [is_pipe, write = host.write_output](std::string_view text,
                                                           const std::function<bool()>& give_up) {
    if (!text.empty()) {
      const std::lock_guard lock(progress_line.mutex);
      progress_line.erase();
      progress_line.is_given_up = is_pipe;
    }
    return write(text, give_up);
  };
  return host;
}

void Progress::show(std::optional<double> share_done) {
  due_ = std::chrono::steady_clock::now() + 200ms;
  const std::lock_guard lock(progress_line.mutex);
  if (progress_line.is_given_up || is_in_background()) return;
  const bool has_share = share_done && *share_done >= 0;
  const std::string share = has_share ? fmt::format(", {:.0f}%", 100 * std::min(*share_done, 1.0)) : "";
  std::fputs(fmt::format("{}{} records read{}", kEraseLine, records_, share).c_str(), stderr);
  progress_line.is_shown = true;
}

}  // namespace lagline
