#pragma once

namespace lagline {

/// Runs the command that the arguments name. Returns 0 when done, 1 for a bad config, SQL or data, 2 for bad usage.
int run_command_line(int argc, char** argv);

}  // namespace lagline
