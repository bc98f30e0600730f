#pragma once

#include <deque>
#include <map>
#include <memory>

#include "pipeline/engine/router.h"
#include "pipeline/engine/system_options.h"
#include "pipeline/plugin/source.h"
#include "pipeline/stream/stream.h"

namespace lagline {

/// A config turned into plugins: checked and wired together, but with nothing opened or started.
class Topology {
 public:
  struct Input {
    std::unique_ptr<Source> source;
    Reporter* reporter;
    const Router* router;
    const Stream* reads;  // null unless it reads a stream
  };

  /// Throws one Error that lists every problem, a line each.
  Topology(const Section& config, Host host);
  Topology(const Topology&) = delete;

  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const SystemOptions& system() const { return system_; }
  [[nodiscard]] std::string root_dir() const { return system_.state_folder(config_path_); }
  [[nodiscard]] Metrics& metrics() { return metrics_; }
  [[nodiscard]] const std::deque<Reporter>& reporters() const { return reporters_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Stream>>& streams() const { return streams_; }
  /// Whatever writes to a stream comes before whatever reads it, unless they form a circle.
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }

 private:
  void read_system(const Section& config, Loading& loading);
  void add_stream(const Section& section, Loading& loading);
  void add_label(const Section& section, Loading& loading);
  void add_rule(const Section& section, Router& router, Loading& loading);
  void add_input(const Section& section, Loading& loading);
  Setup setup_for(const Section& section, PluginKind kind, Loading& loading, std::string_view default_type = {});
  void order_inputs(const Loading& loading);

  Host host_;
  std::string config_path_;
  SystemOptions system_;
  Metrics metrics_;
  std::deque<Reporter> reporters_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::map<std::string, Router, std::less<>> routers_;
  std::vector<Input> inputs_;
};

}  // namespace lagline
