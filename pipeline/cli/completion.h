#pragma once

// Scripts that complete commands, flags and their values.

#include "pipeline/cli/command_spec.h"

namespace lagline {

std::string bash_completion(const CommandSpec& program);
std::string zsh_completion(const CommandSpec& program);
std::string fish_completion(const CommandSpec& program);

}  // namespace lagline
