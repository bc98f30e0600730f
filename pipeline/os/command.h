#pragma once

#include <functional>
#include <string>

#include "formats/instant.h"

namespace lagline {

/// Runs a shell command, and returns up to a megabyte of its standard output. It gets no input, and its standard error
/// is discarded. Throws Error if it fails. It is killed after `timeout`, or once `is_cancelled`.
std::string run_command(const std::string& command, Duration timeout, const std::function<bool()>& is_cancelled);

}  // namespace lagline
