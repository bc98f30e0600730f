#pragma once

#include <string_view>

namespace lagline {

/// Writes a line of a daemon's log, which must not stop because nobody reads it. If standard error is blocked for a
/// second, lines are kept for later calls, up to 1 MiB. One thread at a time may call it.
void write_line_to_standard_error(std::string_view line);

}  // namespace lagline
