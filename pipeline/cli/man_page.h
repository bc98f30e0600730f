#pragma once

#include "pipeline/cli/outline.h"

namespace lagline {

/// lagline(1), in roff.
std::string man_page(const Outline& program);

}  // namespace lagline
