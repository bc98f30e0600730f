#pragma once

#include "formats/config/parser.h"

namespace lagline {

/// Reads fluentd's YAML form into the sections that parse_config() gives for the other. Throws Error at the first
/// error.
Section parse_yaml_config(const ConfigFile& file, ConfigEnvironment& environment);

}  // namespace lagline
