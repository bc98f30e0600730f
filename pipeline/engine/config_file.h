#pragma once

#include <string>

#include "formats/config/parser.h"
#include "formats/time/clock.h"

namespace lagline {

struct Config {
  Section root;
  /// Of each "#{...}" that could not be evaluated. They are kept so that one run can report them with all the rest.
  std::vector<Error> faults;
};

/// Parses a config with this machine's files behind `@include` and its environment behind "#{...}". Throws Error for
/// a fault of syntax. It is YAML if `is_yaml`, or if its name ends in .yaml or .yml.
Config load_config(const ConfigFile& file, const Clock& clock, bool is_yaml = false);
Config load_config_file(const std::string& path, const Clock& clock, bool is_yaml = false);

/// The first section of this name, which is added if there is none. For flags that stand for options.
Section& section_in(Section& parent, const std::string& name);

/// Throws one Error that lists them all, a line each and in the order of their places.
[[noreturn]] void throw_all(std::vector<Error> errors);

}  // namespace lagline
