#include "pipeline/cli/flags.h"

#include <fmt/core.h>

#include <filesystem>

namespace lagline {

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
  return !has_own && app.count("--config") > 0 ? app["--config"]->as<std::string>() : own;
}

bool names_a_config(const CLI::App& command, const std::string& path) {
  const char* usual = std::getenv("FLUENT_CONF");
  const CLI::App* parent = command.get_parent();
  const bool is_given = command.count("--config") > 0 || (parent != nullptr && parent->count("--config") > 0);
  return is_given && (usual == nullptr || path != usual);
}

}  // namespace lagline
