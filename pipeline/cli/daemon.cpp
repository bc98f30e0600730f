#include "pipeline/cli/daemon.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "pipeline/engine/config_file.h"
#include "pipeline/engine/engine.h"
#include "pipeline/status/snapshot.h"
#include "pipeline/status/status_socket.h"

namespace lagline {
namespace {

sigset_t answered_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&signals, signal);
  return signals;
}

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  // A limit on file size is then a failed write like any other: reported, and tried again.
  std::signal(SIGXFSZ, SIG_IGN);
  // Tailing holds a descriptor for each file, and the usual soft limit is only 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Batches come and go all the time. By default their pages would go back to the kernel and fault in again.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

/// Stops the engine on TERM or INT, or when its time is up. A second signal ends the process at once, which is as
/// safe as a crash.
class StopWatcher {
 public:
  StopWatcher(Engine& engine, std::optional<Duration> time_limit)
      : thread_([this, &engine, time_limit] { watch(engine, time_limit); }) {}
  ~StopWatcher() {
    closing_ = true;
    waker_.wake();
    thread_.join();
  }

 private:
  void watch(Engine& engine, std::optional<Duration> time_limit) const {
    const sigset_t signals = answered_signals();
    const Descriptor pending(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    const auto started = std::chrono::steady_clock::now();
    for (bool signalled = false; !closing_;) {
      const Duration left = time_limit ? *time_limit - (std::chrono::steady_clock::now() - started) : Duration::max();
      if (left <= Duration::zero()) {
        engine.request_stop();
        time_limit.reset();
      }
      waker_.wait(left, pending.get());
      signalfd_siginfo signal{};
      if (::read(pending.get(), &signal, sizeof signal) <= 0) continue;
      // Scripts written for fluentd send these, and by default they would end the process.
      if (signal.ssi_signo != SIGTERM && signal.ssi_signo != SIGINT) {
        log(LogLevel::Warn, "{} has no effect; restart lagline to read the config again or reopen the log",
            sigabbrev_np(static_cast<int>(signal.ssi_signo)));
        continue;
      }
      if (std::exchange(signalled, true)) _exit(1);
      log(LogLevel::Info, "stopping on {}; a second signal ends the process at once",
          signal.ssi_signo == SIGINT ? "INT" : "TERM");
      engine.request_stop();
    }
  }

  Waker waker_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

void run_daemon(const DaemonCommand& command) {
  set_log_level(command.log_level.value_or(LogLevel::Info));
  const Host host = Host::system();
  Topology topology(load_config_file(command.config_path, host.clock), host);
  set_log_level(command.log_level.value_or(topology.system().log_level.value_or(LogLevel::Info)));
  if (command.dry_run) return log(LogLevel::Info, "{} is valid", command.config_path);

  hold_signals();
  prepare_process();
  Engine engine(topology);
  const StatusSocket status(topology.root_dir(), [&] { return status_json(topology.roster(), host.clock.now()); });
  const StopWatcher watcher(engine, command.time_limit);
  log(LogLevel::Info, "running {}, with state in {}", command.config_path, topology.root_dir());
  if (command.once) {
    engine.run_once();
  } else {
    engine.run();
  }
  log(LogLevel::Info, "stopped");
}

}  // namespace

void hold_signals() {
  const sigset_t signals = answered_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void DaemonCommand::run() const {
  if (!log_path.empty()) log_to_file(log_path);
  try {
    run_daemon(*this);
  } catch (const std::exception& error) {
    // The caller tells standard error, which nobody may be reading.
    if (!log_path.empty()) log(LogLevel::Error, "{}", error.what());
    throw;
  }
}

}  // namespace lagline
