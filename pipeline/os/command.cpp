#include "pipeline/os/command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "formats/error.h"
#include "formats/units.h"
#include "pipeline/os/descriptor.h"

namespace lagline {
namespace {

/// The shell leads a process group, so that what it starts can be killed with it.
pid_t spawn_shell(std::string command, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  // It would otherwise inherit the signals that the daemon blocks and ignores.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments{shell.data(), flag.data(), command.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, shell.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  if (error != 0) fail_with_errno("start", shell);
  return child;
}

}  // namespace

std::string run_command(const std::string& command, Duration timeout, const std::function<bool()>& is_cancelled) {
  constexpr size_t kLongestOutput = 1 << 20;
  constexpr int kPollMilliseconds = 20;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("start", "a command");
  // The writing end stays open here, so the command's exit ends the wait, whatever it leaves running.
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  const pid_t child = spawn_shell(command, writing.get());
  const auto deadline = std::chrono::steady_clock::now() + timeout;

  std::string output;
  int status = 0;
  for (bool has_exited = false; true;) {
    pollfd wanted{reading.get(), POLLIN};
    if (output.size() < kLongestOutput && ::poll(&wanted, 1, has_exited ? 0 : kPollMilliseconds) > 0) {
      std::array<char, 4096> block{};
      output.append(block.data(), std::max<ssize_t>(0, ::read(reading.get(), block.data(), block.size())));
    } else if (has_exited) {
      break;
    }
    has_exited = has_exited || ::waitpid(child, &status, WNOHANG) != 0;
    const bool is_late = std::chrono::steady_clock::now() > deadline;
    if (has_exited || !(is_late || output.size() >= kLongestOutput || is_cancelled())) continue;
    ::kill(-child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    if (is_late) fail("the command did not end within {}", describe_duration(timeout));
    fail("the command {}", output.size() >= kLongestOutput ? "printed too much" : "ran when lagline had to stop");
  }
  if (WIFSIGNALED(status)) fail("the command was ended by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) fail("the command ended with status {}", WEXITSTATUS(status));
  return output;
}

}  // namespace lagline
