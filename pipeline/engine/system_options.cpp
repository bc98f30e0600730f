#include "pipeline/engine/system_options.h"

#include <cstdlib>
#include <filesystem>

#include "formats/text.h"
#include "pipeline/storage/frame.h"

namespace lagline {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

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
  s.option("memory_limit", &SystemOptions::memory_limit)
      .defaults_to("24m")
      .at_least("1m")
      .help("Most memory for records between being read and being committed. Inputs pause when it is reached.");
  s.option("threads", &SystemOptions::threads)
      .at_least("0")
      .at_most("256")
      .help("Threads that parse and filter, beside one for each source. The default is one for each core, up to 8.");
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
