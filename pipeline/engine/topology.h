#pragma once

#include <deque>
#include <map>
#include <memory>

#include "pipeline/engine/config_file.h"
#include "pipeline/engine/router.h"
#include "pipeline/engine/system_options.h"
#include "pipeline/plugin/roster.h"
#include "pipeline/plugin/source.h"
#include "pipeline/stream/stream.h"

namespace lagline {

/// A config turned into plugins: checked and wired together, but with nothing opened or started.
class Topology {
 public:
  struct Input {
    Source* source;
    Reporter* reporter;
    const Router* router;
    const Stream* reads;  // null unless it reads a stream
    Station* station;

    [[nodiscard]] Role role() const { return station->role; }
  };

  /// Throws one Error that lists every problem, a line each.
  Topology(const Config& config, Host host);
  Topology(const Topology&) = delete;

  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const SystemOptions& system() const { return system_; }
  [[nodiscard]] std::string root_dir() const { return system_.state_folder(config_path_); }
  [[nodiscard]] Metrics& metrics() { return metrics_; }
  [[nodiscard]] Roster& roster() { return roster_; }
  [[nodiscard]] const std::deque<Outlet>& outlets() const { return outlets_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Stream>>& streams() const { return streams_; }
  /// Whatever writes to a stream comes before whatever reads it, unless they form a circle. Senders come last.
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }

 private:
  class Builder;

  Host host_;
  std::string config_path_;
  SystemOptions system_;
  Metrics metrics_;
  Roster roster_;
  std::vector<std::unique_ptr<Stream>> streams_;
  /// By the <worker> that they stand in, which is empty for none, and their label.
  std::map<std::pair<std::string, std::string>, Router> routers_;
  std::deque<Outlet> outlets_;
  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<Input> inputs_;
};

}  // namespace lagline
