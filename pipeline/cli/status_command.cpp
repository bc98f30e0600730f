#include "pipeline/cli/status_command.h"

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/cli/status_screen.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/topology.h"
#include "pipeline/status/status_socket.h"

namespace lagline {

std::string DaemonClient::find_root_dir(const Host& host) const {
  if (!root_dir.empty()) return root_dir;
  // The rest may need files or variables that only the daemon has, or be in the middle of an edit.
  Config config = load_config_file(config_path, host.clock, is_yaml);
  std::erase_if(config.root.sections, [](const Section& each) { return each.name != "system"; });
  const Section& system = section_in(config.root, "system");
  std::erase_if(config.faults, [&](const Error& fault) {
    return std::ranges::none_of(system.parameters, [&](const Parameter& each) {
      return fault.where()->line == each.value_at.line && fault.where()->file == each.value_at.file;
    });
  });
  return Topology(config, host).root_dir();
}

void DaemonClient::fail_for_no_daemon(const std::string& folder) const {
  if (!root_dir.empty()) fail("no lagline is running with root_dir {}", folder);
  fail(
      "no lagline is running {}, with root_dir {}. If one runs another config, name that with -c. If one runs as "
      "another user, ask as that user, or for the service as root.",
      config_path, folder);
}

std::optional<std::string> StatusCommand::ask(std::string_view request, const Host& host) const {
  const std::string folder = find_root_dir(host);
  try {
    if (std::optional<std::string> answer = ask_daemon(folder, request)) return answer;
    fail_for_no_daemon(folder);
  } catch (const Error& error) {
    log(LogLevel::Error, "{}", error.what());
    return std::nullopt;
  }
}

int StatusCommand::show(const Host& host) const {
  const std::optional<std::string> answer = ask("", host);
  if (!answer) return kNoAnswer;
  Arena arena;
  const Result<Value> status = JsonReader().read(*answer, arena);
  if (!status) fail("the daemon's answer is not whole: {}", status.reason());
  host.print(as_json ? *answer + '\n' : status_screen(*status));
  return needs_attention(*status) ? kNeedsAttention : 0;
}

int StatusCommand::forget(const std::string& name, const Host& host) const {
  const std::optional<std::string> answer = ask(std::string(kForgetRequest) + bounded_name(name), host);
  if (!answer) return kNoAnswer;
  if (*answer != "true") fail("the daemon knows no sender, group or open incident named {}", printable(name));
  host.print(fmt::format("Forgot {}.\n", printable(name)));
  return 0;
}

}  // namespace lagline
