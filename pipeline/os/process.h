#pragma once

#include <string>

#include "pipeline/os/descriptor.h"

namespace lagline {

/// Sets the limits and signal actions that a daemon needs.
void prepare_process();

/// Takes on a user and a group, by name or number; either may be empty. Throws Error.
void become(const std::string& user, const std::string& group);

/// Goes on in a child process, in a session of its own. The parent waits for report_ready(), so that whoever started
/// it sees a failure to start, and its message. Make it before any thread. Throws Error.
class Background {
 public:
  explicit Background(std::string pid_file);
  Background(const Background&) = delete;
  ~Background();

  /// Writes the pid file and lets the parent go.
  void report_ready(const std::string& log_path);
  /// Sends standard output and error to the log file, or nowhere if there is none.
  static void redirect_output(const std::string& log_path);

 private:
  std::string pid_file_;
  Descriptor to_parent_;  // until it is ready
};

}  // namespace lagline
