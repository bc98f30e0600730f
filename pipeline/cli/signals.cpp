#include "pipeline/cli/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "pipeline/log.h"

namespace lagline {
namespace {

sigset_t answered_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&signals, signal);
  return signals;
}

bool is_under_nohup() {
  struct sigaction action {};
  return ::sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void hold_signals() {
  const sigset_t signals = answered_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Interruption::Interruption() : controls_{[this] { has_come_ = true; }, [] {}, [this] { return has_come_ = true; }} {
  hold_signals();
  watcher_.emplace(controls_, std::nullopt);
}

SignalWatcher::~SignalWatcher() {
  closing_ = true;
  waker_.wake();
  thread_.join();
}

void SignalWatcher::watch(const DaemonControl& controls, std::optional<Duration> time_limit) const {
  const sigset_t signals = answered_signals();
  const Descriptor pending(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  const auto started = std::chrono::steady_clock::now();
  for (bool stopping = false; !closing_;) {
    const Duration left = time_limit ? *time_limit - (std::chrono::steady_clock::now() - started) : Duration::max();
    if (left <= Duration::zero()) {
      controls.stop();
      time_limit.reset();
    }
    waker_.wait(left, pending.get());
    signalfd_siginfo received{};
    if (::read(pending.get(), &received, sizeof received) <= 0) continue;
    const auto signal = static_cast<int>(received.ssi_signo);
    if (signal == SIGUSR1) {
      controls.flush();
    } else if ((signal == SIGHUP && (!stops_on_hangup_ || is_under_nohup())) || signal == SIGUSR2) {
      controls.reload();
    } else {
      // A terminal that closes may send HUP twice.
      if (stopping && signal == SIGHUP) continue;
      if (std::exchange(stopping, true)) _exit(1);
      log(LogLevel::Info, "stopping on {}; a second signal ends the process at once", sigabbrev_np(signal));
      controls.stop();
    }
  }
}

}  // namespace lagline
