#include "pipeline/cli/demo.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/cli/daemon.h"
#include "pipeline/cli/demo_configs.h"
#include "pipeline/cli/demo_faults.h"
#include "pipeline/cli/scratch_folder.h"
#include "pipeline/cli/signals.h"
#include "pipeline/context/host.h"
#include "pipeline/net/http_server.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr uint16_t kUsualPort = 24280;

bool is_free(uint16_t port) {
  try {
    const HttpServer trial("127.0.0.1", port, {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Logs 50 requests a second, each about `backlog` after it happened, as a logger with a long queue would.
std::jthread start_service(const std::string& folder, const std::string& name, Duration backlog, const Clock& clock) {
  std::filesystem::create_directories(folder);
  auto file = std::make_shared<std::ofstream>(fmt::format("{}/{}.log", folder, name));
  return std::jthread([file, name, backlog, &clock](const std::stop_token& stop) {
    std::minstd_rand random(backlog.count() + 1);
    std::uniform_real_distribution<double> jitter(0.85, 1.15);
    for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
      const Instant happened = clock.now() - std::chrono::duration_cast<Duration>(backlog * jitter(random));
      *file << fmt::format(R"({{"ts":"{}","service":"{}","user_id":"u{:04}","message":"request completed"}})",
                           to_iso8601(happened), name, random() % 10000)
            << std::endl;
    }
  });
}

/// The log names the ports that the system chose. The rest of what it has to say is part of the show.
void show_log_line(std::string_view line, const Host& host, std::atomic<uint16_t>& forward_port) {
  constexpr std::string_view kDashboard = "[info]: [dashboard] the";
  constexpr std::string_view kListening = "[info]: [forward] listening on tcp://127.0.0.1:";
  if (line.starts_with(kListening)) {
    forward_port = static_cast<uint16_t>(parse_integer(line.substr(kListening.size())).value_or(0));
  } else if (line.starts_with(kDashboard)) {
    host.print(fmt::format("The{}\n", line.substr(kDashboard.size())));
  } else {
    host.print(fmt::format("{}\n", line));
  }
}

}  // namespace

void run_demo(std::optional<Duration> time_limit) {
  hold_signals();
  const Host host = Host::system();
  const ScratchFolder folder("lagline-demo");
  const std::string config = folder.path() + "/demo.conf";
  std::ofstream(config) << kDemoConfig;
  std::ofstream(folder.path() + "/web-1.conf") << kDemoForwarderConfig;
  DemoDestination destination;
  setenv("LAGLINE_DEMO", folder.path().c_str(), 1);
  setenv("LAGLINE_DEMO_PORT", is_free(kUsualPort) ? std::to_string(kUsualPort).c_str() : "0", 1);
  setenv("LAGLINE_DEMO_DESTINATION", destination.endpoint().c_str(), 1);
  const auto forward_port = std::make_shared<std::atomic<uint16_t>>();
  log_to([host, forward_port](std::string_view line) { show_log_line(line, host, *forward_port); });
  host.print(fmt::format(
      "Two services are writing logs here, and one of them is behind. A second lagline, web-1, forwards a third's.\n"
      "lagline stores the records in a stream, posts them to a destination named archive, and reports every 2 s.\n"
      "In a few seconds web-1 freezes and archive slows down. Lines that start with ** are incidents.\n"
      "The configs are demo.conf and web-1.conf in {}.{}\n",
      folder.path(), time_limit ? "" : " Press Ctrl-C to stop."));

  const std::jthread healthy = start_service(folder.path() + "/logs", "search", 0s, host.clock);
  const std::jthread late = start_service(folder.path() + "/logs", "checkout", 4s, host.clock);
  const std::jthread remote = start_service(folder.path() + "/web-1-logs", "cart", 0s, host.clock);
  destination.start();
  const std::jthread faults([&](const std::stop_token& stop) {
    play_demo_faults({folder.path(), *forward_port, destination, host}, stop);
  });
  DaemonCommand{
      .config_path = config, .log_level = LogLevel::Warn, .time_limit = time_limit, .ends_with_terminal = true}
      .run();
}

}  // namespace lagline
