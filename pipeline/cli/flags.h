#pragma once

// What the commands' flags have in common.

#include <CLI/CLI.hpp>

namespace lagline {

/// Adds flags that take one value each time.
inline auto value_flags_of(CLI::App* command) {
  return [command](const char* name, auto& value, const char* type, const char* help) {
    return command->add_option(name, value, help)->type_name(type)->allow_extra_args(false);
  };
}

void add_config_option(CLI::App& app, std::string& path, bool& is_yaml);
/// A command's -c may also stand before the command's name. If it is the service's config, the default root_dir becomes
/// the service's.
std::string config_of(const CLI::App& command, const std::string& own);
/// $FLUENT_CONF alone does not ask for a stream, since it may be set for the daemon's sake.
bool names_a_config(const CLI::App& command, const std::string& path);

}  // namespace lagline
