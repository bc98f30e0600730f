#include "pipeline/cli/replay_command.h"

#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "formats/units.h"
#include "pipeline/cli/daemon_call.h"
#include "pipeline/engine/engine.h"
#include "pipeline/file_output/output_file.h"
#include "pipeline/os/process.h"
#include "pipeline/replay/replay_server.h"

namespace lagline {
namespace {

int follow_replay(DaemonCall& call, const Interruption& interruption, const Host& host) {
  while (const std::optional<std::string> lines = call.read_lines()) {
    for (std::string_view rest = *lines; !rest.empty();) {
      std::string_view line = take_line(rest);
      if (take_prefix(line, ReplayServer::kNote)) {
        tell(line);
      } else if (take_prefix(line, ReplayServer::kResult)) {
        host.print(fmt::format("{}\n", line));
      } else if (take_prefix(line, ReplayServer::kError)) {
        fail("{}", line);
      } else if (!line.empty()) {
        return line == ReplayServer::kComplete ? 0 : DaemonClient::kNeedsAttention;
      }
    }
    if (!interruption.has_come()) continue;
    tell("Interrupted. The daemon sends what is in the buffer already; run the replay again for the rest.");
    return DaemonClient::kNeedsAttention;
  }
  log(LogLevel::Error, "the daemon has ended during the replay; nothing is lost, so run the replay again");
  return DaemonClient::kNoAnswer;
}

/// The exit status, or nothing if no daemon runs.
std::optional<int> replay_in_daemon(const std::string& root_dir, const ReplayRequest& request, const Host& host) {
  const Interruption interruption;
  std::optional<DaemonCall> call;
  try {
    call = DaemonCall::make(root_dir, ReplayServer::encode(request), interruption);
  } catch (const Error& error) {
    log(LogLevel::Error, "{}", error.what());
    return DaemonClient::kNoAnswer;
  }
  if (call) return follow_replay(*call, interruption, host);
  return interruption.has_come() ? std::optional(DaemonClient::kNeedsAttention) : std::nullopt;
}

/// The daemon could not open files that another user had made.
void become_owner_of(const std::string& root_dir) {
  struct stat lock {};
  if (::stat((root_dir + "/lock").c_str(), &lock) != 0) {
    if (errno == ENOENT) fail("no lagline has run with root_dir {}", root_dir);
    fail_with_errno("look into", root_dir);
  }
  if (lock.st_uid == ::geteuid()) return;
  if (::geteuid() != 0) fail("root_dir {} is of user {}; run the replay as that user", root_dir, lock.st_uid);
  switch_user(std::to_string(lock.st_uid), std::to_string(lock.st_gid));
}

/// Runs the config as --without-source does, for as long as the replay takes.
int replay_alone(Config config, const std::string& root_dir, const ReplayRequest& request, const Host& host) {
  become_owner_of(root_dir);
  prepare_process();
  const Interruption interruption;
  Section& system = section_in(config.root, "system");
  system.set({"without_source", "true"});
  system.set({"root_dir", root_dir});
  Topology topology(config, host);
  output_permissions() = topology.system().permissions;
  Replay replay(topology, request);

  Engine engine(topology);
  tell("No daemon is running, so this command runs the config's outputs itself.");
  std::future<void> running = std::async(std::launch::async, [&] { engine.run(); });
  const auto wait = [&](Duration time) {
    return running.wait_for(time) != std::future_status::ready && !interruption.has_come();
  };
  try {
    replay.run({tell, wait});
  } catch (...) {
    engine.request_stop();
    throw;
  }
  engine.request_stop();
  running.get();
  const Replay::Outcome outcome = replay.outcome();
  for (const std::string& line : outcome.lines) host.print(line + '\n');
  return outcome.is_complete ? 0 : DaemonClient::kNeedsAttention;
}

}  // namespace

int ReplayCommand::run(const Host& host) const {
  const ReplayRequest request{output_id, from_buffer, located_at({"--wait"}, [&] { return parse_duration(wait); })};
  // The config's warnings are the daemon's business, and would come twice without one.
  set_log_level(LogLevel::Error);
  const std::string folder = find_root_dir(host);
  set_log_level(LogLevel::Warn);
  if (const std::optional<int> status = replay_in_daemon(folder, request, host)) return *status;
  if (!has_config) {
    log(LogLevel::Error, "no lagline is running with root_dir {}; give its config with -c", folder);
    return kNoAnswer;
  }
  return replay_alone(load_config_file(config_path, host.clock, is_yaml), folder, request, host);
}

}  // namespace lagline
