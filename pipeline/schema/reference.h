#pragma once

#include <string>
#include <string_view>

#include "pipeline/schema/description.h"

namespace lagline {

/// For a `topic` such as "input:tail", that plugin's options, for a terminal. For "system", "inputs", "parsers" and so
/// on, that page of the reference, in Markdown; for "all", every page. Throws Error.
std::string plugin_reference(std::string_view topic, const Description& system);

}  // namespace lagline
