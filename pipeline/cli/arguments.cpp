#include "pipeline/cli/arguments.h"

#include <CLI/CLI.hpp>

#include "pipeline/cli/daemon.h"
#include "pipeline/engine/system_options.h"
#include "pipeline/plugin/reference.h"

namespace lagline {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

void add_config_option(CLI::App& app, std::string& path) {
  path = "/etc/fluent/fluent.conf";
  app.add_option("-c,--config", path, "The config file")
      ->type_name("FILE")
      ->envname("FLUENT_CONF")
      ->capture_default_str();
}

void add_daemon(CLI::App& app) {
  struct Arguments {
    DaemonCommand command;
    std::string plugin;
    int verbose = 0;
    int quiet = 0;
  };
  auto given = std::make_shared<Arguments>();
  add_config_option(app, given->command.config_path);
  app.add_flag("--dry-run", given->command.dry_run, "Check the config and its SQL, and start nothing");
  app.add_flag("--once", given->command.once, "Read what the inputs hold now, emit the open windows, and exit");
  app.add_option("-o,--log", given->command.log_path, "Log to this file, not to standard error")->type_name("FILE");
  app.add_flag("-v,--verbose", given->verbose, "Log more: -v for debug, -vv for trace");
  app.add_flag("-q,--quiet", given->quiet, "Log less: -q for warnings, -qq for errors");
  app.add_option("--show-plugin-config", given->plugin, "Print a plugin's options, as for input:tail; or all")
      ->type_name("KIND:NAME");
  app.callback([&app, given] {
    if (!app.get_subcommands().empty()) return;
    if (!given->plugin.empty()) {
      const bool all = given->plugin == "all";
      return Host::system().print(all ? plugin_reference(describe<SystemOptions>()) : plugin_help(given->plugin));
    }
    if (const int shift = given->quiet - given->verbose; shift != 0) {
      given->command.log_level = static_cast<LogLevel>(static_cast<int>(LogLevel::Info) + std::clamp(shift, -2, 2));
    }
    given->command.run();
  });
}

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Collects logs, keeps them in a stream, runs SQL over it, and names the hop that makes them late.",
               "lagline");
  app.set_version_flag("--version", "lagline " LAGLINE_VERSION);
  app.require_subcommand(0, 1);
  add_daemon(app);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return kBadInput;
  }
}

}  // namespace lagline
