#pragma once

#include <string>

#include "formats/config/parser.h"
#include "formats/time/clock.h"

namespace lagline {

/// Parses a config with this machine's files behind `@include` and its environment behind "#{...}". Throws Error.
Section load_config(const ConfigFile& file, const Clock& clock);
Section load_config_file(const std::string& path, const Clock& clock);

}  // namespace lagline
