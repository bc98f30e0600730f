#include "pipeline/cli/flags.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

namespace lagline {
namespace {

/// Only the service is told its folder, through $STATE_DIRECTORY. So its unit leaves a link there to the config that it
/// runs, by which a command on the same config can tell that this state is meant.
void use_the_services_state_for(const std::string& config_path) {
  const char* given = std::getenv("STATE_DIRECTORY");
  if (given != nullptr && *given != '\0') return;
  const char* moved = std::getenv("LAGLINE_SERVICE_DIRECTORY");
  const std::filesystem::path folder = moved != nullptr ? moved : "/var/lib/lagline";
  std::error_code unknown;
  if (std::filesystem::equivalent(folder / "config", config_path, unknown))
    ::setenv("STATE_DIRECTORY", folder.c_str(), 1);
}

}  // namespace

void add_config_option(CLI::App& app, std::string& path, bool& is_yaml) {
  constexpr const char* kFluentds = "/etc/fluent/fluent.conf";
  constexpr const char* kOwn = "/etc/lagline/lagline.conf";
  // One that may be there but cannot be seen is reported, not passed over.
  std::error_code unknown;
  path = std::filesystem::exists(kFluentds, unknown) || unknown ? kFluentds : kOwn;
  app.add_option("-c,--config", path,
                 fmt::format("The config file; the default is {} if it exists, else {}", kFluentds, kOwn))
      ->type_name("FILE")
      ->envname("FLUENT_CONF");
  app.add_option_function<std::string>(
         "--config-file-type", [&is_yaml](const std::string& type) { is_yaml = type != "guess"; },
         "The config's syntax; by default it is YAML if the name ends in .yaml or .yml")
      ->type_name("TYPE")
      ->check(CLI::IsMember({"guess", "yaml", "yml"}));
}

std::string config_of(const CLI::App& command, const std::string& own) {
  const CLI::App& app = *command.get_parent();
  // CLI11 counts the variable as if it were the command's flag.
  const char* usual = std::getenv("FLUENT_CONF");
  const bool has_own = command.count("--config") > 0 && (usual == nullptr || own != usual);
  std::string path = !has_own && app.count("--config") > 0 ? app["--config"]->as<std::string>() : own;
  use_the_services_state_for(path);
  return path;
}

bool names_a_config(const CLI::App& command, const std::string& path) {
  const char* usual = std::getenv("FLUENT_CONF");
  const CLI::App* parent = command.get_parent();
  const bool is_given = command.count("--config") > 0 || (parent != nullptr && parent->count("--config") > 0);
  return is_given && (usual == nullptr || path != usual);
}

}  // namespace lagline
