#include "pipeline/os/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "formats/error.h"
#include "pipeline/os/descriptor.h"

namespace lagline {

ChildProcess::ChildProcess(std::string command, int output, Errors errors) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (errors == Errors::WithOutput) {
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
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
  const int error = posix_spawn(&id_, shell.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  if (error != 0) fail_with_errno("start", shell);
}

ChildProcess::~ChildProcess() {
  if (!has_ended()) send_signal(SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

void ChildProcess::send_signal(int signal) const { ::kill(-id_, signal); }

bool ChildProcess::has_ended() {
  siginfo_t end{};
  // It is reaped only in the destructor, so until then no other process can get its id.
  if (::waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) != 0) return true;
  if (end.si_pid == 0) return false;
  if (end.si_code != CLD_EXITED) {
    failure_ = fmt::format("the command was ended by signal {}", end.si_status);
  } else if (end.si_status != 0) {
    failure_ = fmt::format("the command ended with status {}", end.si_status);
  }
  return true;
}

}  // namespace lagline
