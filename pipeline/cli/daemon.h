#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/instant.h"
#include "pipeline/log.h"

namespace lagline {

struct DaemonCommand {
  /// A flag that stands for an option of <system> or of its <log>, and wins over it.
  struct Setting {
    std::string flag;
    std::string option;
    std::string value;
    bool is_of_log = false;
  };

  std::string config_path;
  bool is_yaml = false;
  std::string inline_config;
  std::string log_path;
  std::optional<LogLevel> log_level;
  std::vector<Setting> settings;
  std::optional<uint16_t> dashboard_port;
  bool dry_run = false;
  bool once = false;
  /// Stop by itself after this long.
  std::optional<Duration> time_limit;
  /// HUP stops it, and does not reload: it is a command that would else outlive its terminal.
  bool ends_with_terminal = false;

  std::string pid_file;  // if set, it runs in the background
  std::string user;
  std::string group;
  std::string umask;

  /// Returns after a clean stop. Throws Error.
  void run() const;
};

}  // namespace lagline
