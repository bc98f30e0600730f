#include "pipeline/cli/record_arguments.h"

#include <unistd.h>

#include "formats/text.h"
#include "pipeline/cli/latency_command.h"
#include "pipeline/cli/progress.h"
#include "pipeline/cli/query_command.h"
#include "pipeline/cli/stream_command.h"
#include "pipeline/engine/config_file.h"

namespace lagline {
namespace {

auto written_as(std::string_view form) {
  return [form](const std::string& text) {
    return text.find('=') == std::string::npos ? fmt::format("write {}", form) : "";
  };
}

}  // namespace

void add_query(CLI::App& app) {
  auto command = std::make_shared<QueryCommand>();
  auto config_path = std::make_shared<std::string>();
  CLI::App* query = app.add_subcommand("query", "Run SQL over a file or a stream, and print the rows as JSON lines");
  const auto add = value_flags_of(query);
  CLI::Option* files = query->add_option("files", command->files, "SQL files, or an application's definition in JSON")
                           ->type_name("FILE");
  CLI::Option* ad_hoc =
      add("-e,--execute", command->sql, "SQL", "In place of files: one SELECT ... FROM input, with fields as columns");
  add("--input", command->input, "FILE", "JSON or CSV records; the default is standard input");
  query->add_flag("--csv", command->csv, "Take input that does not start like JSON for CSV, whatever its name");
  add("--rowtime", command->rowtime_field, "FIELD", "The field that gives ROWTIME; without it, all rows have one time");
  add("--arrival", command->arrival_field, "FIELD", "The field that gives APPROXIMATE_ARRIVAL_TIME")->excludes(ad_hoc);
  add("--output", command->output, "STREAM", "The stream to print, or error_stream")->excludes(ad_hoc);
  add("--table", command->tables, "NAME=FILE", "A reference table, from CSV or JSON")
      ->check(written_as("NAME=FILE"))
      ->excludes(ad_hoc);
  add("--state-limit", command->state_limit, "SIZE", "Most memory for open windows, groups and sorting")
      ->capture_default_str();
  query->add_flag("--allow-errors", command->allow_errors, "Exit with 0 even if some rows fail");
  query->add_flag("--check", command->check_only, "Only compile the SQL");
  add_config_option(*query, *config_path, command->is_yaml);
  add("--stream", command->stream, "NAME", "Read this stream of the config, with arrival times as ROWTIME");
  add("--from", command->from, "TIME", "The first arrival time to read, or an age such as 2h");
  add("--to", command->to, "TIME", "The arrival time to stop at, or an age");
  query->callback([command, config_path, query, files, ad_hoc] {
    if (files->count() == 0 && ad_hoc->count() == 0) throw CLI::ValidationError("give SQL files, or -e 'SELECT ...'");
    if (!command->files.empty() && ascii_lower(command->files.front()).starts_with("select "))
      throw CLI::ValidationError("this is SQL, and not a file's name; write -e before it");
    if (files->count() > 0 && ad_hoc->count() > 0)
      throw CLI::ValidationError("-e does not go with SQL files; name the records with --input");
    const std::string path = config_of(*query, *config_path);
    if (names_a_config(*query, path) || command->from || command->to || !command->stream.empty()) {
      for (const char* flag : {"--input", "--csv", "--rowtime", "--arrival"}) {
        if (query->count(flag) > 0) throw CLI::ValidationError(fmt::format("{} does not go with a stream", flag));
      }
      command->config_path = path;
    }
    command->run(Progress::host());
  });
}

void add_discover(CLI::App& app) {
  auto path = std::make_shared<std::string>("-");
  CLI::App* discover = app.add_subcommand("discover", "Print a CREATE STREAM for sample records");
  discover->add_option("file", *path, "JSON or CSV records; the default is standard input")->type_name("FILE");
  discover->callback([path] { run_discover(*path, Progress::host()); });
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
  const auto add = value_flags_of(stream);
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
    const Host host = Progress::host();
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
  const auto add = value_flags_of(latency);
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
    command.run(Progress::host());
  });
}

}  // namespace lagline
