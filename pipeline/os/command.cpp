#include "pipeline/os/command.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "formats/error.h"
#include "formats/units.h"
#include "pipeline/os/child_process.h"
#include "pipeline/os/descriptor.h"

namespace lagline {

std::string run_command(const std::string& command, Duration timeout, const std::function<bool()>& is_cancelled) {
  constexpr size_t kLongestOutput = 1 << 20;
  constexpr int kPollMilliseconds = 20;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("start", "a command");
  // The writing end stays open here, so the command's exit ends the wait, whatever it leaves running.
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  ChildProcess child(command, writing.get());
  const auto deadline = std::chrono::steady_clock::now() + timeout;

  std::string output;
  for (bool has_exited = false; true;) {
    pollfd wanted{reading.get(), POLLIN};
    if (output.size() < kLongestOutput && ::poll(&wanted, 1, has_exited ? 0 : kPollMilliseconds) > 0) {
      std::array<char, 4096> block{};
      output.append(block.data(), std::max<ssize_t>(0, ::read(reading.get(), block.data(), block.size())));
    } else if (has_exited) {
      break;
    }
    has_exited = has_exited || child.has_ended();
    const bool is_late = std::chrono::steady_clock::now() > deadline;
    if (has_exited || !(is_late || output.size() >= kLongestOutput || is_cancelled())) continue;
    if (is_late) fail("the command did not end within {}", describe_duration(timeout));
    fail("the command {}", output.size() >= kLongestOutput ? "printed too much" : "ran when lagline had to stop");
  }
  if (const auto& failure = child.failure()) throw Error(*failure);
  return output;
}

}  // namespace lagline
