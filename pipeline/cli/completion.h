#pragma once

// Scripts that complete commands, flags and their values.

#include "pipeline/cli/outline.h"

namespace lagline {

std::string bash_completion(const Outline& program);
std::string zsh_completion(const Outline& program);
std::string fish_completion(const Outline& program);

}  // namespace lagline
