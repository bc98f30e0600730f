#include "pipeline/cli/watch_command.h"

#include <filesystem>
#include <fstream>

#include "formats/json.h"
#include "formats/regex.h"
#include "formats/text.h"
#include "pipeline/cli/daemon.h"
#include "pipeline/cli/scratch_folder.h"
#include "pipeline/context/host.h"

namespace lagline {
namespace {

constexpr std::string_view kWatchConfig = R"conf(<source>
  @type tail
  path {paths}
  path_delimiter "\n"
  tag app
  <parse>
    @type {format}{time_key}
  </parse>
</source>

<filter app>
  @type record_modifier
  <record>
    lagline_read ${{Time.now.iso8601(3)}}{copies}
  </record>
</filter>

<match app>
  @type stream
  stream logs
</match>

<stream logs>
  retention 1h
  retention_size 1g
</stream>

<source>
  @type latency
  stream logs
  window {window}
  threshold {threshold}{group_by}
  <stamp event>{stamp_key}
  </stamp>
  <stamp read>
    key lagline_read
  </stamp>
</source>

<match latency>
  @type stdout
  <format>
    @type table
  </format>
</match>

<source>
  @type dashboard
  port {port}
</source>
)conf";

/// A config's literal for exactly this text.
std::string config_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '#' || c == '\n') literal += '\\';
    literal += c == '\n' ? 'n' : c;
  }
  return literal + '"';
}

/// Loggers write a name such as service.name either as one key or as nested ones. This is the line of a <record> that
/// copies the second form to the first, or nothing for any other name.
std::string copy_of_nested(const std::string& field) {
  static const Regex dotted(R"(\A[\w@-]+(?:\.[\w@-]+)+\z)", {});
  if (!dotted.matches(field)) return "";
  std::string path = "record";
  std::vector<std::string> checks;
  for (const std::string_view key : split(field, '.')) {
    checks.push_back(path + ".is_a?(Hash)");
    path += fmt::format("['{}']", key);
  }
  return fmt::format("\n    {0} ${{record['{0}'] || ({1} ? {2} : nil)}}", field, fmt::join(checks, " && "), path);
}

std::string config_for(const WatchCommand& command) {
  std::string copies = copy_of_nested(command.time_field);
  std::vector<Value> groups;
  for (const std::string& field : command.group_by) {
    copies += copy_of_nested(field);
    groups.push_back(Value::text(field));
  }
  const bool has_time_field = !command.time_field.empty();
  return fmt::format(
      fmt::runtime(kWatchConfig), fmt::arg("paths", config_literal(fmt::to_string(fmt::join(command.paths, "\n")))),
      fmt::arg("format", config_literal(command.format)),
      fmt::arg("time_key", has_time_field ? "\n    time_key nil" : ""), fmt::arg("copies", copies),
      fmt::arg("window", config_literal(command.window)), fmt::arg("threshold", config_literal(command.threshold)),
      fmt::arg("group_by", groups.empty() ? "" : "\n  group_by " + config_literal(to_json(Value::array(groups)))),
      fmt::arg("stamp_key", has_time_field ? "\n    key " + config_literal(command.time_field) : ""),
      fmt::arg("port", command.port));
}

}  // namespace

void WatchCommand::run() const {
  for (const std::string& path : paths) {
    // Either would be waited for as a file that is yet to come.
    if (path == "-") fail("watch follows files, not standard input; lagline latency reads that");
    if (std::error_code unknown; std::filesystem::is_directory(path, unknown))
      fail("{} is a folder; name its files, as in '{}'", path, (std::filesystem::path(path) / "*.log").string());
  }
  if (prints_config) return Host::system().print(config_for(*this));
  const ScratchFolder folder("lagline-watch");
  const std::string config = folder.path() + "/watch.conf";
  std::ofstream(config) << config_for(*this);
  try {
    DaemonCommand{.config_path = config,
                  .settings = {{"watch", "root_dir", folder.path() + "/state"}},
                  .ends_with_terminal = true}
        .run();
  } catch (const Error& error) {
    // The places are in a file that the user has not seen.
    std::vector<std::string_view> lines = split(error.what(), '\n');
    for (std::string_view& line : lines) {
      if (line.starts_with(config)) line.remove_prefix(line.find(' ', config.size()) + 1);
    }
    if (std::string_view(error.what()).starts_with(config + ':') &&
        join(lines, "").find(" needs ") != std::string::npos)
      lines.emplace_back("To set a parser's options, start from the config that --print-config gives.");
    fail("{}", join(lines, "\n"));
  }
}

}  // namespace lagline
