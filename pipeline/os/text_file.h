#pragma once

// What every reader of a file that a person saved has to check.

#include <string>
#include <string_view>

#include "formats/error.h"

namespace lagline {

/// A config, a SQL file or the like, without its BOM and with LF for its line ends. Throws Error.
std::string read_text_file(const std::string& path);

/// Throws Error if a file that starts so is compressed, or in UTF-16 or UTF-32.
void refuse_unless_text(std::string_view start, const std::string& name);

/// Warns of the first line of `text` that is not UTF-8, and returns whether there is one.
bool warn_unless_utf8(std::string_view text, Location first_line);

}  // namespace lagline
