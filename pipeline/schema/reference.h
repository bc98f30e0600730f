#pragma once

#include <string>
#include <string_view>

#include "pipeline/schema/description.h"

namespace lagline {

/// The options of one plugin, named as in "input:tail", for a terminal. Throws Error.
std::string plugin_help(std::string_view kind_and_name);

/// The reference page, in Markdown, for <system> and every plugin.
std::string plugin_reference(const Description& system);

}  // namespace lagline
