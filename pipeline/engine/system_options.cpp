#include "pipeline/engine/system_options.h"

#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "formats/text.h"
#include "pipeline/incidents/finding.h"
#include "pipeline/os/standard_error.h"
#include "pipeline/ruby/this_machine.h"
#include "pipeline/storage/frame.h"

namespace lagline {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// What fluentd does when these are true, lagline always does.
constexpr std::array<std::string_view, 6> kAlwaysTrue{"suppress_config_dump",  "suppress_repeated_stacktrace",
                                                      "strict_config_value",   "enable_input_metrics",
                                                      "disable_shared_socket", "enable_msgpack_time_support"};

SystemOptions::Endpoint parse_endpoint(std::string_view text) {
  const size_t colon = text.rfind(':');
  const int64_t port = parse_integer(text.substr(colon + 1)).value_or(-1);
  if (colon == std::string_view::npos || port < 0 || port > UINT16_MAX) {
    fail("rpc_endpoint: \"{}\" is not like 127.0.0.1:24444", printable(text));
  }
  const std::string_view address = text.starts_with('[') ? text.substr(1, colon - 2) : text.substr(0, colon);
  return {std::string(address), static_cast<uint16_t>(port)};
}

}  // namespace

mode_t parse_mode(std::string_view text) {
  mode_t mode = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), mode, 8);
  if (fault != std::errc() || end != text.data() + text.size() || mode > 07777) {
    fail("\"{}\" is not an octal mode, such as 0644", printable(text));
  }
  return mode;
}

void LogOptions::describe(Schema<LogOptions>& s) {
  s.option("format", &LogOptions::format).one_of({"text", "json"}).defaults_to("text").help("The form of each line.");
  s.option("time_format", &LogOptions::time_format).help("The form of its time, as for strftime.");
  s.option("path", &LogOptions::path).help("A file to log to, in place of standard error.");
  s.option("rotate_age", &LogOptions::rotate_age).help("How many old log files to keep; 5 if only rotate_size is set.");
  s.option("rotate_size", &LogOptions::rotate_size)
      .at_least("1k")
      .help("The size at which the file is rotated; 1m if only rotate_age is set.");
}

void LogOptions::configure(const Setup& setup) const {
  const Location& at = setup.where(rotate_age ? "rotate_age" : "rotate_size");
  if (rotate_age == "daily" || rotate_age == "weekly" || rotate_age == "monthly") {
    setup.warn(at, "the log is rotated by its size, and not by the calendar; for that, use logrotate and USR1");
  } else if (rotate_age && static_cast<uint64_t>(parse_integer(*rotate_age).value_or(-1)) > 10'000) {
    fail_at(at, "rotate_age: \"{}\" is not a number of files up to 10000", printable(*rotate_age));
  }
  if ((rotate_age || rotate_size) && path.empty()) setup.warn(at, "only a log that goes to a file can be rotated");
}

void SystemOptions::describe(Schema<SystemOptions>& s) {
  s.summary("Settings of the whole process.");
  s.from_fluentd();
  s.option("root_dir", &SystemOptions::root_dir)
      .help(
          "Folder for streams, positions and window state; locked while in use. The default is $STATE_DIRECTORY, "
          "else a folder in $XDG_STATE_HOME/lagline that is named after the config file's path.");
  s.option("log_level", &SystemOptions::log_level)
      .one_of({kLogLevelNames.begin(), kLogLevelNames.end()})
      .help("Least level that the daemon logs: info unless -v or -q says otherwise.");
  s.option("node_name", &SystemOptions::node_name_)
      .help("What this daemon is called downstream, and in its incidents. The default is the host name.");
  s.option("late_after", &SystemOptions::late_after_)
      .defaults_to("30s")
      .at_least("100ms")
      .at_most("366d")
      .help(
          "How long past due something may be before it is an incident. A chunk is due when its flush interval or time "
          "slot ends.");
  s.option("forget_after", &SystemOptions::forget_after_)
      .defaults_to("24h")
      .at_least("1s")
      .at_most("3660d")
      .help("How long a silent sender is remembered, and an incident stays open without evidence either way.");
  s.option("memory_limit", &SystemOptions::memory_limit)
      .defaults_to("24m")
      .at_least("1m")
      .help("Most memory for records between starting to arrive and being committed. Inputs pause when it is reached.");
  s.option("disk_limit", &SystemOptions::disk_limit)
      .at_least("1m")
      .help(
          "Most bytes under root_dir. Near it, what every consumer has read is removed, and then inputs pause. The "
          "default is the file system, less a twentieth of it or 1g, whichever is smaller.");
  s.option("threads", &SystemOptions::threads)
      .at_least("0")
      .at_most("256")
      .help("Threads that parse and filter, beside one for each source. The default is one for each core, up to 8.");
  s.option("workers", &SystemOptions::workers)
      .defaults_to("1")
      .at_least("1")
      .at_most("1024")
      .help("How many workers <worker> sections may name. One process does the work of all, on every core.");
  s.option("without_source", &SystemOptions::without_source)
      .defaults_to("false")
      .help("Start no source, and only send what the buffers hold.");
  s.option("process_name", &SystemOptions::process_name).help("The name in top and ps -e, cut to 15 bytes.");
  s.option("file_permission", &SystemOptions::file_permission_)
      .defaults_to("0644")
      .help("The mode of the files that outputs create. What is under root_dir stays private.");
  s.option("dir_permission", &SystemOptions::dir_permission_).defaults_to("0755").help("The same for their folders.");
  s.option("rpc_endpoint", &SystemOptions::rpc_endpoint_)
      .help("Where to serve fluentd's paths for flushing, reloading and stopping, to anyone who can reach them.");
  s.option("ignore_repeated_log_interval", &SystemOptions::ignore_repeated_log_interval_)
      .help("For this long, do not log a line that is the same as the last.");
  s.option("ignore_same_log_interval", &SystemOptions::ignore_same_log_interval_)
      .help("For this long, do not log a line that is the same as any other.");
  for (const std::string_view name : kAlwaysTrue) s.option(name, &SystemOptions::always_true_).help("Always true.");
  s.section("log", &SystemOptions::log_).help("The daemon's own log.");
}

void SystemOptions::configure(const Setup& setup) {
  if (root_dir == "") fail_at(setup.where("root_dir"), "root_dir: it cannot be empty");
  if (node_name_ == "") fail_at(setup.where("node_name"), "node_name: it cannot be empty");
  path = {bounded_name(node_name_.value_or(std::string(this_machine().name()))), late_after_, forget_after_,
          without_source};
  permissions = {located_at(setup.where("file_permission"), [&] { return parse_mode(file_permission_); }),
                 located_at(setup.where("dir_permission"), [&] { return parse_mode(dir_permission_); })};
  if (rpc_endpoint_) rpc = located_at(setup.where("rpc_endpoint"), [&] { return parse_endpoint(*rpc_endpoint_); });
  for (const std::string_view name : kAlwaysTrue) {
    const Parameter* written = setup.section().find(name);
    if (written == nullptr || written->kind != Parameter::Kind::Text || OptionType<bool>::parse(*written)) continue;
    setup.warn(written->value_at, fmt::format("{} is always true in lagline", name));
  }
}

LogSettings SystemOptions::log_settings() const {
  LogSettings settings{log_.path,
                       std::nullopt,
                       log_.format == LogOptions::Format::Json,
                       log_.time_format,
                       ignore_repeated_log_interval_,
                       ignore_same_log_interval_,
                       write_line_to_standard_error};
  if (log_.rotate_age || log_.rotate_size) {
    settings.rotation = {log_.rotate_size.value_or(ByteSize{1 << 20}).bytes,
                         static_cast<size_t>(parse_integer(log_.rotate_age.value_or("")).value_or(5))};
  }
  return settings;
}

std::string SystemOptions::state_folder(const std::string& config_path) const {
  // In full, since a message about ./data is of no use without the daemon's working folder.
  if (root_dir) return std::filesystem::absolute(*root_dir).lexically_normal();
  // systemd separates several folders with colons.
  if (const std::string given = environment("STATE_DIRECTORY"); !given.empty()) return given.substr(0, given.find(':'));

  std::string state_home = environment("XDG_STATE_HOME");
  if (state_home.empty() && environment("HOME").empty())
    fail("neither root_dir nor $HOME is set; set root_dir in <system>");
  if (state_home.empty()) state_home = environment("HOME") + "/.local/state";
  const std::filesystem::path config = std::filesystem::absolute(config_path).lexically_normal();
  return fmt::format("{}/lagline/{}-{:016x}", state_home, config.filename().native(), checksum(config.native()));
}

}  // namespace lagline
