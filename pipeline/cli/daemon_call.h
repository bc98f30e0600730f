#pragma once

#include <optional>
#include <string>

#include "pipeline/cli/signals.h"

namespace lagline {

/// A command's end of a long answer from the daemon, which comes in lines.
class DaemonCall {
 public:
  /// Waits for the answer to begin. Nothing if no daemon runs, or on an interruption. Throws Error if a daemon does
  /// run, and gives no answer.
  static std::optional<DaemonCall> make(const std::string& root_dir, std::string_view request,
                                        const Interruption& interruption);

  /// The whole lines that come within a short wait, if any. Nothing once the connection has ended.
  std::optional<std::string> read_lines();

 private:
  explicit DaemonCall(Descriptor socket) : socket_(std::move(socket)) {}

  bool receive();

  Descriptor socket_;
  std::string received_;
  size_t whole_lines_end_ = 0;
};

/// Removes the first line from `lines`, and returns it without its newline.
std::string_view take_line(std::string_view& lines);

/// Removes `prefix` from the start of `line`, if it is there.
bool take_prefix(std::string_view& line, std::string_view prefix);

/// Writes a line for the user to standard error. Unlike fmt::print, it does not throw when that is gone.
void tell(std::string_view line);

}  // namespace lagline
