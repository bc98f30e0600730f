#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace lagline {

/// A shell command that runs with no input. It leads a process group, so that what it starts can be ended with it.
class ChildProcess {
 public:
  enum class Errors { Discarded, WithOutput };

  /// `output` becomes its standard output. Throws Error.
  ChildProcess(std::string command, int output, Errors errors = Errors::Discarded);
  ChildProcess(const ChildProcess&) = delete;
  /// Kills it, unless it has ended.
  ~ChildProcess();

  /// Sends it to the whole group, also after the shell has ended.
  void send_signal(int signal) const;
  [[nodiscard]] bool has_ended();
  /// For messages, once it has ended: nothing if it did so with status 0.
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

 private:
  pid_t id_ = 0;
  std::optional<std::string> failure_;
};

}  // namespace lagline
