#pragma once

#include <string>

#include "pipeline/context/reporter.h"

namespace lagline {

/// Warns if fluentd has left unsent chunks at a buffer's `path`, which may be empty. It touches nothing.
void report_fluentd_chunks(const std::string& path, const Reporter& reporter);

}  // namespace lagline
