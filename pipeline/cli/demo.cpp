#include "pipeline/cli/demo.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "formats/time/iso8601.h"
#include "pipeline/cli/daemon.h"
#include "pipeline/cli/signals.h"
#include "pipeline/net/http_server.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/plugin/host.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kConfig = R"conf(<system>
  root_dir "#{ENV['LAGLINE_DEMO']}/data"
</system>

<stream logs>
  shards 2
  retention 10m
</stream>

<source>
  @type tail
  path "#{ENV['LAGLINE_DEMO']}/*.log"
  read_from_head true
  tag app
  <parse>
    @type json
  </parse>
</source>

<filter app>
  @type record_modifier
  <record>
    ts_aggr ${Time.now.iso8601(3)}
  </record>
</filter>

<match app>
  @type stream
  stream logs
  partition_key user_id
</match>

<source>
  @type latency
  stream logs
  window 2s
  threshold 2s
  group_by service
  <stamp event>
    key ts
  </stamp>
  <stamp aggregator>
    key ts_aggr
  </stamp>
</source>

<source>
  @type dashboard
  port "#{ENV['LAGLINE_DEMO_PORT']}"
  @log_level info
</source>

<match latency>
  @type stdout
  <format>
    @type table
  </format>
</match>
)conf";

constexpr uint16_t kUsualPort = 24280;

bool is_free(uint16_t port) {
  try {
    const HttpServer trial("127.0.0.1", port, {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "lagline-demo-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail_with_errno("create", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Logs 50 requests a second, each about `backlog` after it happened, as a logger with a long queue would.
std::jthread start_service(const std::string& folder, const std::string& name, Duration backlog, const Clock& clock) {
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

}  // namespace

void run_demo(std::optional<Duration> time_limit) {
  const Host host = Host::system();
  const ScratchFolder folder;
  const std::string config = folder.path() + "/demo.conf";
  std::ofstream(config) << kConfig;
  setenv("LAGLINE_DEMO", folder.path().c_str(), 1);
  setenv("LAGLINE_DEMO_PORT", is_free(kUsualPort) ? std::to_string(kUsualPort).c_str() : "0", 1);
  // What the log has to say here, such as the dashboard's address, is part of the show.
  log_to([print = host.print](std::string_view line) {
    constexpr std::string_view kDashboard = "[info]: [dashboard] the";
    print(line.starts_with(kDashboard) ? fmt::format("The{}\n", line.substr(kDashboard.size()))
                                       : fmt::format("{}\n", line));
  });
  host.print(
      fmt::format("Two services are writing logs to {}, and one of them is behind.\n"
                  "lagline tails the files, stamps each record, stores it in a stream, and reports every 2 s.\n"
                  "Its config is demo.conf in that folder. {}\n",
                  folder.path(), time_limit ? "" : "Press Ctrl-C to stop."));

  hold_signals();
  const std::jthread healthy = start_service(folder.path(), "search", 0s, host.clock);
  const std::jthread late = start_service(folder.path(), "checkout", 4s, host.clock);
  DaemonCommand{.config_path = config, .log_level = LogLevel::Warn, .time_limit = time_limit}.run();
}

}  // namespace lagline
