#pragma once

#include <string>

#include "pipeline/os/descriptor.h"

namespace lagline {

/// Sets the limits and signal actions that a daemon needs.
void prepare_process();

/// Switches to a user and a group, given by name or number. Either may be empty. Throws Error.
void switch_user(const std::string& user, const std::string& group);

/// Forks, and continues in the child in a new session. The parent waits for report_ready(), so that the caller sees a
/// startup failure and its message. Create it before any thread. Throws Error.
class Daemonizer {
 public:
  explicit Daemonizer(std::string pid_file);
  Daemonizer(const Daemonizer&) = delete;
  ~Daemonizer();

  /// Writes the pid file and lets the parent exit.
  void report_ready(const std::string& log_path);
  /// Sends standard output and error to the log file, or nowhere if there is none.
  static void redirect_output(const std::string& log_path);

 private:
  std::string pid_file_;
  Descriptor to_parent_;  // until it is ready
};

}  // namespace lagline
