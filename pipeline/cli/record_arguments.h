#pragma once

// The command lines of the commands that read records from files and streams.

#include "pipeline/cli/flags.h"

namespace lagline {

void add_query(CLI::App& app);
void add_discover(CLI::App& app);
void add_latency(CLI::App& app);
void add_stream(CLI::App& app);

}  // namespace lagline
