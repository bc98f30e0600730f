#include "pipeline/cli/demo_faults.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>
#include <vector>

#include "formats/json.h"
#include "pipeline/log.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/status/status_socket.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

/// Another lagline, which ends with this object or with the thread that made it.
class ChildDaemon {
 public:
  /// `environment` goes before this process's own. Throws Error.
  ChildDaemon(std::vector<std::string> arguments, std::vector<std::string> environment) {
    arguments.insert(arguments.begin(), std::filesystem::read_symlink("/proc/self/exe"));
    for (char** each = environ; *each != nullptr; ++each) environment.emplace_back(*each);
    const std::vector<char*> argv = pointers_to(arguments);
    const std::vector<char*> envp = pointers_to(environment);
    const pid_t parent = ::getpid();
    pid_ = ::fork();
    if (pid_ < 0) fail_with_errno("start", arguments.front());
    if (pid_ > 0) return;
    // KILL ends a frozen process too. The parent may have died before that was asked for.
    if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) ::_exit(1);
    // The terminal's signals are for the parent alone.
    ::setsid();
    ::execve(argv.front(), argv.data(), envp.data());
    ::_exit(1);
  }
  ChildDaemon(const ChildDaemon&) = delete;
  ~ChildDaemon() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  void freeze() const { ::kill(pid_, SIGSTOP); }
  void resume() const { ::kill(pid_, SIGCONT); }

 private:
  static std::vector<char*> pointers_to(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
    return pointers;
  }

  pid_t pid_ = -1;
};

/// Each fault lasts until the daemon has seen it, so that a slow machine shows the same story.
class FaultScript {
 public:
  FaultScript(const DemoSetup& setup, std::stop_token stop) : setup_(setup), stop_(std::move(stop)) {}

  void run() const {
    if (!wait_until([&] { return setup_.forward_port != 0; })) return;
    const ChildDaemon forwarder(
        {"-c", setup_.folder + "/web-1.conf", "-o", setup_.folder + "/web-1.log"},
        {"LAGLINE_DEMO=" + setup_.folder, fmt::format("LAGLINE_DEMO_FORWARD_PORT={}", setup_.forward_port.load())});
    if (!wait_until([&] { return has_status("senders", "name", "web-1", "ok"); }) || !pause(4s)) return;
    while (play_round(forwarder) && pause(30s)) {
    }
  }

 private:
  // These return false once the demo is stopping.

  [[nodiscard]] bool play_round(const ChildDaemon& forwarder) const {
    announce("web-1 freezes, and archive starts to take a second for each request.");
    forwarder.freeze();
    setup_.destination.set_slow(true);
    const auto both_are_seen = [&] {
      return has_status("senders", "name", "web-1", "silent") && has_status("outputs", "id", "archive", "late");
    };
    if (!wait_until(both_are_seen) || !pause(8s)) return false;
    announce("web-1 runs again, and archive is fast again.");
    forwarder.resume();
    setup_.destination.set_slow(false);
    return true;
  }

  [[nodiscard]] bool wait_until(const std::function<bool()>& condition) const {
    while (!stop_.stop_requested() && !condition()) std::this_thread::sleep_for(100ms);
    return !stop_.stop_requested();
  }

  [[nodiscard]] bool pause(Duration span) const {
    const Duration end = setup_.host.clock.uptime() + span;
    return wait_until([&] { return setup_.host.clock.uptime() >= end; });
  }

  /// Whether `lagline status --json` has such a row in `list`.
  [[nodiscard]] bool has_status(std::string_view list, std::string_view key, std::string_view name,
                                std::string_view status) const {
    std::string answer;
    // There is none while the daemon starts, reloads or stops.
    attempt([&] { answer = ask_daemon(setup_.folder + "/data", "").value_or(""); });
    Arena arena;
    const Result<Value> all = JsonReader().read(answer, arena);
    if (!all) return false;
    const Value rows = member(*all, list);
    return std::ranges::any_of(rows.items(), [&](const Value& row) {
      return member(row, key) == Value::text(name) && member(row, "status") == Value::text(status);
    });
  }

  void announce(std::string_view text) const { setup_.host.print(fmt::format("\n-- Now {}\n", text)); }

  const DemoSetup& setup_;
  std::stop_token stop_;
};

}  // namespace

DemoDestination::DemoDestination()
    : server_("127.0.0.1", 0, [this](const HttpRequest&) {
        if (is_slow_) std::this_thread::sleep_for(1s);
        return HttpResponse{200, ""};
      }) {}

void play_demo_faults(const DemoSetup& setup, const std::stop_token& stop) {
  try {
    FaultScript(setup, stop).run();
  } catch (const std::exception& error) {
    // The log is shown on standard output, which may be what has failed.
    attempt([&] { log(LogLevel::Error, "the demo goes on without web-1: {}", error.what()); });
  }
}

}  // namespace lagline
