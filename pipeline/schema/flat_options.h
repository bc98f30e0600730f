#pragma once

#include "pipeline/schema/description.h"

namespace lagline {

/// Moves the options that fluentd 0.12 wrote directly in a plugin, such as `format` and `buffer_path`, into the
/// <parse>, <buffer>, <format> and <inject> that hold them now. A section that is written out wins. What no section
/// takes stays where it is, to be reported as unknown.
Section nest_flat_options(const Section& written, const Description& plugin);

/// Whether it is one that would go into <buffer>.
bool is_flat_buffer_option(std::string_view key);

}  // namespace lagline
