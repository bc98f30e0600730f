#include "pipeline/cli/daemon.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include "pipeline/cli/signals.h"
#include "pipeline/context/handover.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/engine.h"
#include "pipeline/net/http_server.h"
#include "pipeline/os/process.h"
#include "pipeline/os/service_manager.h"
#include "pipeline/os/text_file.h"
#include "pipeline/replay/replay_server.h"
#include "pipeline/status/snapshot.h"
#include "pipeline/status/status_socket.h"
#include "pipeline/tap/tap_server.h"

namespace lagline {
namespace {

Config read_config(const DaemonCommand& command, const Clock& clock) {
  Config config = load_config(
      {command.config_path, fmt::format("{}\n{}", read_text_file(command.config_path), command.inline_config)}, clock,
      command.is_yaml);
  for (const DaemonCommand::Setting& setting : command.settings) {
    Section& system = section_in(config.root, "system");
    (setting.is_of_log ? section_in(system, "log") : system)
        .set({setting.option, setting.value, {setting.flag}, {setting.flag}});
  }
  if (command.dashboard_port) {
    const Location at{"--dashboard"};
    config.root.sections.push_back(
        {"source",
         "",
         at,
         {{"@type", "dashboard", at, at}, {"port", std::to_string(*command.dashboard_port), at, at}}});
  }
  return config;
}

HttpResponse answer_rpc(const HttpRequest& request, const DaemonControl& controls) {
  const std::string_view action = request.path.starts_with("/api/") ? std::string_view(request.path).substr(5) : "";
  const bool reloads = action == "config.reload" || action == "config.gracefulReload";
  const bool flushes = action == "plugins.flushBuffers" || action == "processes.flushBuffersAndKillWorkers";
  const bool stops = action == "processes.interruptWorkers" || action == "processes.killWorkers" ||
                     action == "processes.flushBuffersAndKillWorkers";
  if (!reloads && !flushes && !stops) return {404, R"({"ok":false})", "application/json"};
  if (reloads && !controls.reload()) return {500, R"({"ok":false})", "application/json"};
  if (flushes) controls.flush();
  if (stops) controls.stop();
  return {200, R"({"ok":true})", "application/json"};
}

/// For --dry-run: says what the config would do with the state of earlier ones.
void look_at_stored_state(Topology& topology) {
  topology.look_for_fluentd_chunks();
  try {
    Store store(topology.host().disk, topology.root_dir(), topology.host().clock, Store::Access::Snapshot);
    topology.assign_state(store);
  } catch (const Error& error) {
    log(LogLevel::Info, "the stored state was not checked: {}", error.what());
  }
}

/// Runs one config after another. A reload is a clean stop and a fresh start within the process, so it loses no more
/// than those do; the Handover carries what would not survive them.
class Daemon {
 public:
  explicit Daemon(const DaemonCommand& command)
      : command_(command), running_(load(read_config(command, host_.clock))) {}

  void run() {
    hold_signals();
    prepare_process();
    if (!running_.topology->system().root_dir) create_default_root_dir();
    if (!command_.pid_file.empty()) background_.emplace(command_.pid_file);
    const DaemonControl controls{[this] { stop(); }, [this] { flush(); }, [this] { return reload(); }};
    const SignalWatcher watcher(controls, command_.time_limit, command_.ends_with_terminal);
    std::optional<HttpServer> rpc;
    if (const auto& endpoint = running_.topology->system().rpc) {
      rpc.emplace(endpoint->address, endpoint->port,
                  [&](const HttpRequest& each) { return answer_rpc(each, controls); });
      rpc->start();
      log(LogLevel::Info, "RPC is at http://{}/api/", rpc->endpoint());
    }

    start(running_);
    for (run_engine(); go_over_to_next(); run_engine()) {
    }
    log(LogLevel::Info, "stopped");
  }

 private:
  struct Loaded {
    Config config;
    std::unique_ptr<Topology> topology;
  };

  [[nodiscard]] Loaded load(Config config) const {
    auto topology = std::make_unique<Topology>(config, host_);
    return {std::move(config), std::move(topology)};
  }

  /// A system account often has no home, and its user has not chosen this folder, so the error must say what it is for.
  void create_default_root_dir() const {
    try {
      host_.disk.create_folder(root_dir_);
    } catch (const Error& error) {
      fail("{}; name another folder for buffers and positions with root_dir in <system>, or with $STATE_DIRECTORY",
           error.what());
    }
  }

  void start(const Loaded& loaded) {
    const SystemOptions& system = loaded.topology->system();
    set_log_level(command_.log_level.value_or(system.log_level.value_or(LogLevel::Info)));
    apply_log_settings(system.log_settings());
    output_permissions() = system.permissions;
    if (system.process_name) ::prctl(PR_SET_NAME, system.process_name->c_str());
    auto engine = std::make_unique<Engine>(*loaded.topology);

    const std::lock_guard lock(mutex_);
    engine_ = std::move(engine);
    log_settings_ = system.log_settings();
    if (background_) background_->report_ready(log_settings_.path);
    host_.handover.end();
    if (stop_wanted_ || next_) wind_down();
  }

  void run_engine() {
    Topology& topology = *running_.topology;
    ComponentRegistry& components = topology.components();
    TapServer taps(components);
    ReplayServer replays(topology);
    if (command_.once) replays.close();
    const auto answer = [&](std::string_view request) -> std::variant<std::string, StatusSocket::Session> {
      if (request.starts_with(kTapRequest)) return taps.answer(request.substr(kTapRequest.size()));
      if (request.starts_with(kReplayRequest)) return replays.answer(request.substr(kReplayRequest.size()));
      if (!request.starts_with(kForgetRequest)) return status_json(components, host_.clock.now());
      return components.path_monitor->forget(request.substr(kForgetRequest.size())) ? "true" : "false";
    };
    const StatusSocket::Serving serving(status_socket_, answer);
    log(LogLevel::Info, "running {}, with state in {}", command_.config_path, root_dir_);
    {
      const std::lock_guard lock(mutex_);
      is_serving_ = true;
      report_state();
    }
    if (command_.once) return engine_->run_once();
    engine_->run([&] { replays.close(); });
  }

  /// False if the engine stopped for good.
  bool go_over_to_next() {
    std::unique_lock lock(mutex_);
    engine_.reset();
    is_serving_ = false;
    if (!next_) stop_wanted_ = true;
    report_state();
    if (!next_) return false;
    Loaded next = *std::exchange(next_, std::nullopt);
    lock.unlock();
    running_.topology.reset();
    try {
      start(next);
      running_ = std::move(next);
      log(LogLevel::Info, "reloaded");
    } catch (const Error& error) {
      log(LogLevel::Error, "the new config cannot start, so the old one runs on: {}", error.what());
      next.topology.reset();
      running_ = load(std::move(running_.config));
      start(running_);
    }
    return true;
  }

  // Other threads call what follows.

  /// Call it with the mutex held, so that the reports leave in the order of the changes.
  void report_state() {
    using State = ServiceManager::State;
    const bool is_settled = is_serving_ && !next_ && configs_being_read_ == 0;
    service_manager_.report(stop_wanted_ ? State::Stopping : is_settled ? State::Ready : State::Reloading);
  }

  void wind_down() {
    if (!engine_) return;
    if (next_) host_.handover.begin();
    engine_->request_stop();
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    stop_wanted_ = true;
    // A reload that is still winding down becomes a stop for good.
    if (engine_ && next_) host_.handover.end();
    next_.reset();
    report_state();
    wind_down();
  }

  void flush() {
    const std::lock_guard lock(mutex_);
    if (!engine_) return;
    try {
      apply_log_settings(log_settings_);
      if (background_) Daemonizer::redirect_output(log_settings_.path);
    } catch (const Error& error) {
      log(LogLevel::Error, "{}", error.what());
    }
    log(LogLevel::Info, "flushing every buffer");
    engine_->request_flush();
  }

  bool reload() {
    const auto count_reading = [this](int change) {
      const std::lock_guard lock(mutex_);
      configs_being_read_ += change;
      report_state();
    };
    count_reading(1);
    const bool is_accepted = read_next();
    count_reading(-1);
    return is_accepted;
  }

  bool read_next() {
    try {
      if (command_.once) fail("--once runs one config to its end");
      host_.handover.forget_successors();
      Loaded next = load(read_config(command_, host_.clock));
      if (next.topology->root_dir() != root_dir_) fail("root_dir cannot change while the daemon runs");
      const std::lock_guard lock(mutex_);
      if (stop_wanted_) return false;
      next_ = std::move(next);
      wind_down();
      return true;
    } catch (const Error& error) {
      log(LogLevel::Error, "not reloading, so the old config runs on: {}", error.what());
      host_.handover.forget_successors();
      return false;
    }
  }

  const DaemonCommand& command_;
  const Host host_ = Host::system();
  std::optional<Daemonizer> background_;
  Loaded running_;
  const std::string root_dir_ = running_.topology->root_dir();
  StatusSocket status_socket_{root_dir_};

  std::mutex mutex_;
  std::unique_ptr<Engine> engine_;  // only the main thread changes it
  std::optional<Loaded> next_;
  bool stop_wanted_ = false;
  bool is_serving_ = false;  // every source has started, and lagline status is answered
  int configs_being_read_ = 0;
  LogSettings log_settings_;
  ServiceManager service_manager_;
};

}  // namespace

void DaemonCommand::run() const {
  if (!umask.empty()) ::umask(located_at({"--umask"}, [&] { return parse_mode(umask); }));
  switch_user(user, group);
  set_log_level(log_level.value_or(LogLevel::Info));
  apply_log_settings({.path = log_path});
  try {
    if (!dry_run) return Daemon(*this).run();
    const Host host = Host::system();
    Topology checked(read_config(*this, host.clock), host);
    set_log_level(log_level.value_or(checked.system().log_level.value_or(LogLevel::Info)));
    look_at_stored_state(checked);
    log(LogLevel::Info, "{} is valid", config_path);
  } catch (const std::exception& error) {
    // The caller tells standard error, which nobody may be reading.
    if (!log_path.empty()) log(LogLevel::Error, "{}", error.what());
    throw;
  }
}

}  // namespace lagline
