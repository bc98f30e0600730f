#include "pipeline/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "formats/text.h"
#include "pipeline/cli/completion.h"
#include "pipeline/cli/daemon.h"
#include "pipeline/cli/daemon_call.h"
#include "pipeline/cli/demo.h"
#include "pipeline/cli/latency_command.h"
#include "pipeline/cli/man_page.h"
#include "pipeline/cli/query_command.h"
#include "pipeline/cli/status_command.h"
#include "pipeline/cli/stream_command.h"
#include "pipeline/cli/tap_command.h"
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

/// A command's -c may also stand before the command's name.
std::string config_of(const CLI::App& command, const std::string& own) {
  const CLI::App& app = *command.get_parent();
  // CLI11 counts the variable as if it were the command's flag.
  const char* usual = std::getenv("FLUENT_CONF");
  const bool has_own = command.count("--config") > 0 && (usual == nullptr || own != usual);
  return !has_own && app.count("--config") > 0 ? app["--config"]->as<std::string>() : own;
}

/// $FLUENT_CONF alone does not ask for a stream, since it may be set for the daemon's sake.
bool names_a_config(const CLI::App& command, const std::string& path) {
  const char* usual = std::getenv("FLUENT_CONF");
  const CLI::App* parent = command.get_parent();
  const bool is_given = command.count("--config") > 0 || (parent != nullptr && parent->count("--config") > 0);
  return is_given && (usual == nullptr || path != usual);
}

auto written_as(std::string_view form) {
  return [form](const std::string& text) {
    return text.find('=') == std::string::npos ? fmt::format("write {}", form) : "";
  };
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
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return watch->add_option(name, value, help)->type_name(type)->allow_extra_args(false);
  };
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

void add_query(CLI::App& app) {
  auto command = std::make_shared<QueryCommand>();
  auto config_path = std::make_shared<std::string>();
  CLI::App* query = app.add_subcommand("query", "Run SQL over a file or a stream, and print the rows as JSON lines");
  query->add_option("files", command->files, "SQL files, or an application's definition in JSON")
      ->type_name("FILE")
      ->required();
  query->add_option("--input", command->input, "JSON or CSV records; the default is standard input")->type_name("FILE");
  query->add_flag("--csv", command->csv, "Take input that does not start like JSON for CSV, whatever its name");
  query
      ->add_option("--rowtime", command->rowtime_field,
                   "The field that gives ROWTIME; without it, all rows have one time")
      ->type_name("FIELD");
  query->add_option("--arrival", command->arrival_field, "The field that gives APPROXIMATE_ARRIVAL_TIME")
      ->type_name("FIELD");
  query->add_option("--output", command->output, "The stream to print, or error_stream")->type_name("STREAM");
  query->add_option("--table", command->tables, "A reference table, from CSV or JSON")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false)
      ->check(written_as("NAME=FILE"));
  query->add_option("--state-limit", command->state_limit, "Most memory for open windows")
      ->type_name("SIZE")
      ->capture_default_str();
  query->add_flag("--allow-errors", command->allow_errors, "Exit with 0 even if some rows fail");
  query->add_flag("--check", command->check_only, "Only compile the SQL");
  add_config_option(*query, *config_path, command->is_yaml);
  query->add_option("--stream", command->stream, "Read this stream of the config, with arrival times as ROWTIME")
      ->type_name("NAME");
  query->add_option("--from", command->from, "The first arrival time to read, or an age such as 2h")->type_name("TIME");
  query->add_option("--to", command->to, "The arrival time to stop at, or an age")->type_name("TIME");
  query->callback([command, config_path, query] {
    const std::string path = config_of(*query, *config_path);
    if (names_a_config(*query, path) || command->from || command->to || !command->stream.empty()) {
      for (const char* flag : {"--input", "--csv", "--rowtime", "--arrival"}) {
        if (query->count(flag) > 0) throw CLI::ValidationError(fmt::format("{} does not go with a stream", flag));
      }
      command->config_path = path;
    }
    log_plainly();
    command->run(Host::system());
  });
}

void add_discover(CLI::App& app) {
  auto path = std::make_shared<std::string>("-");
  CLI::App* discover = app.add_subcommand("discover", "Print a CREATE STREAM for sample records");
  discover->add_option("file", *path, "JSON or CSV records; the default is standard input")->type_name("FILE");
  discover->callback([path] {
    log_plainly();
    run_discover(*path, Host::system());
  });
}

void add_stream(CLI::App& app) {
  struct Arguments {
    StreamCommand command;
    std::string config_path;
    bool is_yaml = false;
    std::string action;
  };
  static constexpr std::array<std::string_view, 4> kActions{"list", "describe", "cat", "verify"};
  auto given = std::make_shared<Arguments>();
  CLI::App* stream = app.add_subcommand("stream", "Look into embedded streams, whether or not the daemon runs");
  stream->add_option("action", given->action, "What to do with the streams")
      ->type_name("ACTION")
      ->required()
      ->check(
          [](const std::string& word) {
            return std::ranges::find(kActions, word) != kActions.end()
                       ? ""
                       : "there is no " + word + suggestion(word, kActions);
          },
          fmt::format("{{{}}}", join(kActions, ",")));
  stream->add_option("name", given->command.name, "The stream; the default is all of them")->type_name("NAME");
  add_config_option(*stream, given->config_path, given->is_yaml);
  CatCommand& cat = given->command.cat;
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return stream->add_option(name, value, help)->type_name(type);
  };
  const std::array cat_options{
      add("--shard", cat.shard, "SHARD", "With cat: only this shard's records, by its number or name"),
      add("--from", cat.from, "TIME", "With cat: the first arrival time to print, or an age such as 2h"),
      add("--to", cat.to, "TIME", "With cat: the arrival time to stop at, or an age"),
      stream->add_flag("--follow", cat.follows, "With cat: wait for new records; without --from, print only those")
          ->excludes("--to"),
      add("--sequence", cat.sequence, "N", "With cat: only the record with this sequence number")
          ->excludes("--shard", "--from", "--to", "--follow"),
      stream->add_flag("--metadata", cat.with_metadata,
                       "With cat: add each record's shard, sequence number, times and key")};
  stream->callback([given, stream, cat_options] {
    StreamCommand& command = given->command;
    command.action = static_cast<StreamCommand::Action>(std::ranges::find(kActions, given->action) - kActions.begin());
    for (const CLI::Option* option : cat_options) {
      if (command.action != StreamCommand::Action::Cat && option->count() > 0)
        throw CLI::ValidationError(option->get_name() + " goes with cat");
    }
    log_plainly();
    const Host host = Host::system();
    command.run(Topology(load_config_file(config_of(*stream, given->config_path), host.clock, given->is_yaml), host));
  });
}

void add_latency(CLI::App& app) {
  struct Arguments {
    LatencyCommand command;
    std::string config_path;
    std::string format = ::isatty(STDOUT_FILENO) == 1 ? "table" : "json";
  };
  auto given = std::make_shared<Arguments>();
  LatencyCommand& flags = given->command;
  CLI::App* latency = app.add_subcommand("latency", "Report on exported records, or on a time range of a stream");
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return latency->add_option(name, value, help)->type_name(type)->allow_extra_args(false);
  };
  latency->add_option("files", flags.files, "JSON or CSV records; the default is standard input")->type_name("FILE");
  add("--stamp", flags.stamps, "NAME=FIELD", "A place on the path, in order; for files, the last is the windows' clock")
      ->check(written_as("NAME=FIELD"));
  add("--pattern", flags.patterns, "[NAME=]PATTERN", "A stamp's form, as for SimpleDateFormat");
  add("--time-format", flags.time_formats, "[NAME=]FORMAT", "A stamp's form, as for strptime");
  add("--timezone", flags.timezones, "[NAME=]ZONE", "The zone of stamps, --from and --to that name none");
  add("--window", flags.window, "TIME", "The length of each window; 10s by default");
  add("--threshold", flags.threshold, "TIME", "A record is late above this total delay; 5s by default");
  add("--skew-tolerance", flags.skew_tolerance, "TIME", "How far a hop may go back in time; 1s by default");
  add("--group-by", flags.group_by, "FIELD", "A field whose values each get a row")->delimiter(',');
  add("--max-groups", flags.max_groups, "N", "Most groups to keep apart; 1000 by default");
  add("--format", given->format, "FORMAT", "The default is a table on a terminal")
      ->check(CLI::IsMember({"table", "json"}));
  CLI::Option* records =
      latency->add_flag("--records", flags.shows_records, "Print the late records as JSON lines, the slowest first");
  records->excludes("--format")->excludes("--window")->excludes("--group-by")->excludes("--max-groups");
  add("--limit", flags.limit, "N", "Most records to print")
      ->capture_default_str()
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->needs(records);
  add_config_option(*latency, given->config_path, flags.is_yaml);
  add("--stream", flags.stream, "NAME", "Read this stream of the config, not files");
  add("--monitor", flags.monitor, "NAME", "Read as this latency source of the config does, by its @id or tag");
  add("--from", flags.from, "TIME", "The first arrival time to read, or an age such as 2h");
  add("--to", flags.to, "TIME", "The arrival time to stop at, or an age");
  latency->callback([given, latency] {
    LatencyCommand& command = given->command;
    const std::string path = config_of(*latency, given->config_path);
    const bool has_only_the_variable =
        latency->count("--config") > 0 && command.stamps.empty() && command.files.empty();
    const bool names_config = names_a_config(*latency, path) || has_only_the_variable;
    if (names_config || command.from || command.to || !command.stream.empty() || !command.monitor.empty()) {
      if (!command.files.empty()) throw CLI::ValidationError("give files, or a stream with -c, but not both");
      command.config_path = path;
    } else if (command.stamps.size() < 2) {
      throw CLI::ValidationError("give at least two --stamp NAME=FIELD, or a config with -c");
    }
    command.format = given->format == "table" ? LatencyCommand::Format::Table : LatencyCommand::Format::Json;
    log_plainly();
    command.run(Host::system());
  });
}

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
                         add_tap, add_stream})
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
