#include "pipeline/cli/status_command.h"

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/cli/status_screen.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/topology.h"
#include "pipeline/status/status_socket.h"

namespace lagline {

std::string DaemonClient::find_root_dir(const Host& host) const {
  return root_dir.empty() ? Topology(load_config_file(config_path, host.clock, is_yaml), host).root_dir() : root_dir;
}

std::optional<std::string> StatusCommand::ask(std::string_view request, const Host& host) const {
  const std::string folder = find_root_dir(host);
  try {
    if (std::optional<std::string> answer = ask_daemon(folder, request)) return answer;
    fail("no lagline is running with root_dir {}", folder);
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
