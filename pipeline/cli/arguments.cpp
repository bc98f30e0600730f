#include "pipeline/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <unistd.h>

#include "formats/text.h"
#include "pipeline/cli/completion.h"
#include "pipeline/cli/daemon.h"
#include "pipeline/cli/daemon_call.h"
#include "pipeline/cli/demo.h"
#include "pipeline/cli/man_page.h"
#include "pipeline/cli/record_arguments.h"
#include "pipeline/cli/replay_command.h"
#include "pipeline/cli/status_command.h"
#include "pipeline/cli/tap_command.h"
#include "pipeline/cli/test_command.h"
#include "pipeline/cli/watch_command.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/system_options.h"
#include "pipeline/schema/reference.h"

namespace lagline {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

/// A closed standard stream would give its number to the next file opened, which would then get what is printed. It is
/// opened the wrong way round, so that using it still fails.
void occupy_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// The further flags that a service file written for fluentd may have.
void add_fluentds_flags(CLI::App& app, DaemonCommand& command) {
  app.option_defaults()->group("As in fluentd");
  app.add_option_function<std::string>(
         "-i,--inline-config",
         [&command](std::string text) {
           for (size_t at = 0; (at = text.find("\\n", at)) != std::string::npos;) text.replace(at, 2, "\n");
           command.inline_config = std::move(text);
         },
         "Add this to the config; \\n starts a new line")
      ->type_name("TEXT");
  app.add_option("-d,--daemon", command.pid_file, "Run in the background, with this pid file")->type_name("FILE");
  app.add_option("--user", command.user, "Run as this user")->type_name("NAME");
  app.add_option("--group", command.group, "Run with this group")->type_name("NAME");
  app.add_option("--umask", command.umask, "Run with this umask")->type_name("MODE");
  const auto add_setting = [&](const char* flag, const char* option, bool is_of_log) {
    app.add_option_function<std::string>(
           flag,
           [=, &command](const std::string& value) {
             command.settings.push_back({flag, option, value, is_of_log});
           },
           fmt::format("As {} in <{}>", option, is_of_log ? "log" : "system"))
        ->type_name("N");
  };
  add_setting("--workers", "workers", false);
  add_setting("--log-rotate-age", "rotate_age", true);
  add_setting("--log-rotate-size", "rotate_size", true);
  app.add_flag_callback(
      "--without-source",
      [&command] {
        command.settings.push_back({"--without-source", "without_source", "true"});
      },
      "Start no source, and only send what the buffers hold");
  app.add_option("--conf-encoding", "The config's encoding, which must be UTF-8")
      ->type_name("NAME")
      ->check(CLI::IsMember({"utf-8", "utf8", "ascii", "us-ascii"}, CLI::ignore_case).description(""));
  app.add_flag(
         "--no-supervisor,--under-supervisor,--use-v1-config,--suppress-config-dump,--strict-config-value,"
         "--enable-input-metrics,--suppress-repeated-stacktrace,--disable-shared-socket")
      ->description("Always so");
  app.add_option_function<std::vector<std::string>>(
         "-p,-r,-I,-g,-G,--plugin,--gemfile,--gem-path",
         [](const auto& names) {
           for (const std::string& name : names) log(LogLevel::Warn, "lagline loads no Ruby, so {} is not used", name);
         },
         "Not used, with a warning: lagline loads no Ruby")
      ->type_name("PATH")
      ->allow_extra_args(false);
  app.option_defaults()->group("Options");
}

using Generator = std::string (*)(const CommandSpec&);
const std::map<std::string, Generator> kGenerators{
    {"man", man_page}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}};

void add_daemon(CLI::App& app) {
  struct Arguments {
    DaemonCommand command;
    std::string plugin;
    std::string to_generate;
  };
  auto given = std::make_shared<Arguments>();
  add_config_option(app, given->command.config_path, given->command.is_yaml);
  app.add_flag("--dry-run", given->command.dry_run, "Check the config and its SQL, and start nothing");
  app.add_flag("--once", given->command.once, "Read what the inputs hold now, emit the open windows, and exit");
  app.add_option("--dashboard", given->command.dashboard_port, "Also serve the dashboard on this port of 127.0.0.1")
      ->type_name("PORT");
  app.add_option("-o,--log", given->command.log_path, "Log to this file, not to standard error")->type_name("FILE");
  app.add_flag("-v,--verbose")->description("Log more: -v for debug, -vv for trace");
  app.add_flag("-q,--quiet")->description("Log less: -q for warnings, -qq for errors");
  app.add_option("--show-plugin-config", given->plugin, "Print the options of input:tail, say; or of inputs, or all")
      ->type_name("KIND:NAME");
  app.add_option("--generate", given->to_generate, "Print the man page, or a shell's completion script")
      ->type_name("KIND")
      ->check(CLI::IsMember(kGenerators));
  add_fluentds_flags(app, given->command);
  app.parse_complete_callback([&app] {
    if (app.get_subcommands().empty()) return;
    for (const CLI::Option* flag : app.get_options()) {
      if (flag->count() == 0 || flag->get_name() == "--config") continue;
      throw CLI::ValidationError(
          fmt::format("{} does not go with {}", flag->get_name(), app.get_subcommands().front()->get_name()));
    }
  });
  app.callback([&app, given] {
    if (!app.get_subcommands().empty()) return;
    if (!given->to_generate.empty()) return Host::system().print(kGenerators.at(given->to_generate)(spec_of(app)));
    if (!given->plugin.empty()) return Host::system().print(plugin_reference(given->plugin, describe<SystemOptions>()));
    if (const int shift = static_cast<int>(app.count("--quiet") - app.count("--verbose")); shift != 0) {
      given->command.log_level = static_cast<LogLevel>(static_cast<int>(LogLevel::Info) + std::clamp(shift, -2, 2));
    }
    if (const std::string& path = given->command.log_path; !path.empty()) {
      given->command.settings.push_back({"--log", "path", path, true});
    }
    given->command.run();
  });
}

void add_demo(CLI::App& app) {
  auto seconds = std::make_shared<double>(0);
  CLI::App* demo = app.add_subcommand(
      "demo", "Run a small fleet on sample logs, with a late service, a silent forwarder and a slow destination");
  demo->add_option("--seconds", *seconds, "Stop after this long")
      ->type_name("N")
      ->check(CLI::Range(0.001, 1e9).description(""));
  demo->callback([seconds] {
    const auto limit = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(*seconds));
    run_demo(*seconds > 0 ? std::optional(limit) : std::nullopt);
  });
}

void add_watch(CLI::App& app) {
  auto command = std::make_shared<WatchCommand>();
  CLI::App* watch =
      app.add_subcommand("watch", "Follow log files from their end, and show the report and the dashboard");
  const auto add = value_flags_of(watch);
  watch->add_option("paths", command->paths, "Files, or quoted patterns with *")->type_name("FILE")->required();
  add("--format", command->format, "NAME", "A parser, such as nginx or logfmt")->capture_default_str();
  add("--time-field", command->time_field, "FIELD", "The field with each line's time, if the parser does not find it");
  add("--group-by", command->group_by, "FIELD", "A field whose values each get a row")->delimiter(',');
  add("--window", command->window, "TIME", "The length of each window")->capture_default_str();
  add("--threshold", command->threshold, "TIME", "A record is late above this total delay")->capture_default_str();
  add("--port", command->port, "N", "The dashboard's port on 127.0.0.1")->capture_default_str();
  watch->add_flag("--print-config", command->prints_config, "Only print the config that does the same");
  watch->callback([&app, command] {
    if (names_a_config(app, app["--config"]->as<std::string>())) throw CLI::ValidationError("watch needs no config");
    command->run();
  });
}

/// Commands that run once and end have no use for a time on each line of their log.
void log_plainly() { log_to(tell); }

void add_daemon_options(CLI::App& app, DaemonClient& command) {
  add_config_option(app, command.config_path, command.is_yaml);
  app.add_option("--root-dir", command.root_dir, "The daemon's root_dir, in place of its config")->type_name("DIR");
}

void add_status(CLI::App& app) {
  auto command = std::make_shared<StatusCommand>();
  CLI::App* status = app.add_subcommand("status", "Show the running daemon's incidents, outputs, senders and reports");
  status->footer(
      "Exit status: 0 if all is ok or idle, 3 if anything is not or an incident is open, 4 if no daemon answers.");
  add_daemon_options(*status, *command);
  status->add_flag("--json", command->as_json, "Print what the dashboard's /api/status gives");
  status->callback([command, status] {
    command->config_path = config_of(*status, command->config_path);
    log_plainly();
    if (const int code = command->show(Host::system()); code != 0) throw CLI::RuntimeError(code);
  });
}

void add_forget(CLI::App& app) {
  auto command = std::make_shared<StatusCommand>();
  auto name = std::make_shared<std::string>();
  CLI::App* forget = app.add_subcommand(
      "forget", "Have the running daemon stop expecting a sender or a group, and close its incidents");
  forget->add_option("name", *name, "The subject, as lagline status prints it")->type_name("NAME")->required();
  add_daemon_options(*forget, *command);
  forget->callback([command, name, forget] {
    command->config_path = config_of(*forget, command->config_path);
    log_plainly();
    if (const int code = command->forget(*name, Host::system()); code != 0) throw CLI::RuntimeError(code);
  });
}

void add_tap(CLI::App& app) {
  auto command = std::make_shared<TapCommand>();
  CLI::App* tap = app.add_subcommand("tap", "Print the records that leave a plugin of the running daemon");
  tap->footer("Exit status: 0 after --count records or Ctrl-C, 4 if no daemon answers or it stops.");
  tap->add_option("id", command->id, "The plugin's @id; without it, the ids are listed")->type_name("ID");
  add_daemon_options(*tap, *command);
  tap->add_option("-n,--count", command->count, "Stop after so many records")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
  tap->callback([command, tap] {
    command->config_path = config_of(*tap, command->config_path);
    log_plainly();
    if (const int code = command->run(Host::system()); code != 0) throw CLI::RuntimeError(code);
  });
}

void add_replay(CLI::App& app) {
  auto command = std::make_shared<ReplayCommand>();
  CLI::App* replay = app.add_subcommand("replay", "Send again what an output has set aside");
  replay->footer("Exit status: 0 if every record is delivered, 3 if some are not, 4 if the daemon does not answer.");
  replay->add_option("id", command->output_id, "The output's @id")->type_name("ID")->required();
  add_daemon_options(*replay, *command);
  replay->add_option("--from-buffer", command->from_buffer, "Send what this buffer without an output holds instead")
      ->type_name("NAME")
      ->check([](const std::string& name) { return name.empty() ? "the name is empty" : ""; });
  replay->add_option("--wait", command->wait, "Stop waiting after this long without progress")
      ->type_name("TIME")
      ->capture_default_str();
  replay->callback([&app, command, replay] {
    command->config_path = config_of(*replay, command->config_path);
    command->has_config = command->root_dir.empty() || replay->count("--config") + app.count("--config") > 0;
    log_plainly();
    if (const int code = command->run(Host::system()); code != 0) throw CLI::RuntimeError(code);
  });
}

void add_test(CLI::App& app) {
  auto command = std::make_shared<TestCommand>();
  CLI::App* test =
      app.add_subcommand("test", "Run sample lines through a config, and check what each output would get");
  test->footer("Exit status: 0 if every case passes, 3 if any fails, 1 if the config or a case cannot be read.");
  test->add_option("cases", command->files, "YAML files with the lines and what is expected")
      ->type_name("FILE")
      ->required();
  add_config_option(*test, command->config_path, command->is_yaml);
  test->add_flag("--show", command->shows_results, "Only print what happens, in the form that a case expects");
  test->callback([command, test] {
    command->config_path = config_of(*test, command->config_path);
    log_plainly();
    if (const int code = command->run(Host::system()); code != 0) throw CLI::RuntimeError(code);
  });
}

/// Adds the nearest command or flag to CLI11's complaint about one that it does not know.
std::string explain_usage(const CLI::App* app, const CLI::Error& error) {
  const CLI::App* active = app->get_subcommands().empty() ? app : app->get_subcommands().front();
  std::vector<std::string> names;
  for (const CLI::App* command : active->get_subcommands({})) names.push_back(command->get_name());
  for (const CLI::Option* option : active->get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  const std::vector<std::string> unknown = app->remaining(true);
  const std::vector<std::string_view> known(names.begin(), names.end());
  const auto meant = unknown.empty() ? std::nullopt : nearest_word(unknown.front(), known);
  return fmt::format("{}{}\nSee lagline {}--help.\n", error.what(),
                     meant ? fmt::format("; did you mean {}?", *meant) : "",
                     active == app ? "" : active->get_name() + " ");
}

}  // namespace

int run_command_line(int argc, char** argv) {
  occupy_standard_descriptors();
  CLI::App app("Collects logs, keeps them in a stream, runs SQL over it, and names the hop that makes them late.",
               "lagline");
  app.set_version_flag("--version", "lagline " LAGLINE_VERSION);
  app.require_subcommand(0, 1);
  app.failure_message(explain_usage);
  for (const auto add : {add_daemon, add_demo, add_watch, add_query, add_discover, add_latency, add_status, add_forget,
                         add_tap, add_replay, add_test, add_stream})
    add(app);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::RuntimeError& verdict) {
    return verdict.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  } catch (const std::exception& error) {
    tell(error.what());
    return kBadInput;
  }
}

}  // namespace lagline
