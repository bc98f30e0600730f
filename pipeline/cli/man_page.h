#pragma once

#include "pipeline/cli/command_spec.h"

namespace lagline {

/// lagline(1), in roff.
std::string man_page(const CommandSpec& program);

}  // namespace lagline
