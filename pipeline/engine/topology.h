#pragma once

#include <deque>
#include <map>
#include <memory>

#include "pipeline/context/component_registry.h"
#include "pipeline/engine/config_file.h"
#include "pipeline/engine/router.h"
#include "pipeline/engine/system_options.h"
#include "pipeline/file_output/standard_output.h"
#include "pipeline/plugin/source.h"
#include "pipeline/status/path_monitor.h"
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
    TaskStats* stats;
    std::optional<Router::FilterPlace> joiner;
    bool is_ordered = false;  // its records may reach a HoldingFilter

    [[nodiscard]] Role role() const { return stats->role; }
  };
  struct Background {
    Service* service;
    TaskStats* stats;
  };

  /// Throws one Error that lists every problem, a line each.
  Topology(const Config& config, Host host);
  Topology(const Topology&) = delete;

  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const SystemOptions& system() const { return system_; }
  [[nodiscard]] std::string root_dir() const { return system_.state_folder(config_path_); }
  [[nodiscard]] Metrics& metrics() { return metrics_; }
  [[nodiscard]] ComponentRegistry& components() { return components_; }
  [[nodiscard]] const ComponentRegistry& components() const { return components_; }
  [[nodiscard]] std::deque<OutputHandle>& output_handles() { return output_handles_; }
  [[nodiscard]] const std::deque<OutputHandle>& output_handles() const { return output_handles_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Stream>>& streams() const { return streams_; }
  /// Whatever writes to a stream comes before whatever reads it, unless they form a circle.
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Background>& services() const { return services_; }
  /// The list of rules with this Router::name, or else the top level's.
  [[nodiscard]] const Router& list_named(std::string_view name) const;
  [[nodiscard]] std::vector<const Router*> lists() const;

  /// Warns of the unsent chunks that fluentd has left in the buffers' paths.
  void look_for_fluentd_chunks() const;
  /// Gives each buffer and consumer its state in `store`, before any is opened, and warns of buffers that are left.
  void assign_state(Store& store);

 private:
  class Builder;

  Host host_;
  std::string config_path_;
  SystemOptions system_;
  Metrics metrics_;
  ComponentRegistry components_;
  StandardOutput standard_output_{host_};
  PathMonitor path_monitor_{components_, host_.clock};
  std::vector<std::unique_ptr<Stream>> streams_;
  /// By the <worker> that they stand in, which is empty for none, and their label.
  std::map<std::pair<std::string, std::string>, Router> routers_;
  std::deque<OutputHandle> output_handles_;
  std::vector<std::unique_ptr<Source>> sources_;
  struct Joiner {
    std::shared_ptr<const HoldingFilter> filter;
    Reporter* reporter;
  };
  std::map<const Reporter*, Joiner> joiners_;  // by the source or output that has each
  std::vector<Input> inputs_;
  std::vector<Background> services_;
};

}  // namespace lagline
