#pragma once

// Checks for text files that people edit by hand.

#include <string>
#include <string_view>

#include "formats/error.h"

namespace lagline {

/// Reads a config, SQL or similar file as UTF-8, removes any BOM and converts line ends to LF. Throws Error.
std::string read_text_file(const std::string& path);

/// Throws Error if a file that begins with `start` is compressed, or is marked as UTF-16 or UTF-32.
void refuse_unless_text(std::string_view start, const std::string& name);

/// Warns of the first line of `text` that is not UTF-8, and returns whether there is one.
bool warn_unless_utf8(std::string_view text, Location first_line);

}  // namespace lagline
