#pragma once

// Checks of the options that outputs to HTTP servers have in common. They throw Error.

#include <initializer_list>

#include "pipeline/schema/schema.h"

namespace lagline {

void check_headers(const StringPairs& headers, const Location& at);

/// Each of these options that is set must name a file that can be read.
void check_readable(const Setup& setup, std::initializer_list<std::string_view> options);

}  // namespace lagline
