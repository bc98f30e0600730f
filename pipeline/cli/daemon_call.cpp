#include "pipeline/cli/daemon_call.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "formats/error.h"
#include "pipeline/status/status_socket.h"

namespace lagline {

std::optional<DaemonCall> DaemonCall::make(const std::string& root_dir, std::string_view request,
                                           const Interruption& interruption) {
  // A reload may have to wait for servers, and to load large buffers.
  constexpr std::chrono::seconds kLongestWait(60);
  DaemonCall call(call_daemon(root_dir, request));
  if (!call.socket_) return std::nullopt;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (call.whole_lines_end_ == 0) {
    if (interruption.has_come()) return std::nullopt;
    if (std::chrono::steady_clock::now() > deadline) {
      fail("the daemon of {} has not answered in {} s", root_dir, kLongestWait.count());
    }
    if (call.receive()) continue;
    if (!call.received_.empty()) fail("the daemon of {} is older than this command; restart it", root_dir);
    fail_if_refused(root_dir, call.socket_);
    return std::nullopt;
  }
  return call;
}

std::optional<std::string> DaemonCall::read_lines() {
  if (whole_lines_end_ == 0 && !receive()) return std::nullopt;
  std::string lines = received_.substr(0, whole_lines_end_);
  received_.erase(0, std::exchange(whole_lines_end_, 0));
  return lines;
}

/// False at the end of the connection.
bool DaemonCall::receive() {
  pollfd readable{socket_.get(), POLLIN, 0};
  if (::poll(&readable, 1, 100) <= 0) return true;
  std::array<char, 65536> buffer;
  const ssize_t size = ::read(socket_.get(), buffer.data(), buffer.size());
  if (size <= 0) return size < 0 && errno == EINTR;
  const std::string_view bytes(buffer.data(), size);
  if (const size_t end = bytes.rfind('\n'); end != std::string_view::npos) {
    whole_lines_end_ = received_.size() + end + 1;
  }
  received_ += bytes;
  return true;
}

std::string_view take_line(std::string_view& lines) {
  const std::string_view line = lines.substr(0, lines.find('\n'));
  lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  return line;
}

bool take_prefix(std::string_view& line, std::string_view prefix) {
  if (!line.starts_with(prefix)) return false;
  line.remove_prefix(prefix.size());
  return true;
}

void tell(std::string_view line) { std::fputs(fmt::format("{}\n", line).c_str(), stderr); }

}  // namespace lagline
