#pragma once

#include <string>

#include "formats/value.h"

namespace lagline {

/// The daemon's status, as parsed from its JSON, in one screen for people.
std::string status_screen(const Value& status);

/// True if an incident is open, a report's verdict is bad, or there is a health problem.
bool needs_attention(const Value& status);

}  // namespace lagline
