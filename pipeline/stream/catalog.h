#pragma once

#include "pipeline/stream/embedded_stream.h"

namespace lagline {

/// All the embedded streams under a root_dir: the config's, and those that clients of the Kinesis API have made. One
/// thread uses it.
class Catalog {
 public:
  /// The config's streams must be open. It opens the others, with or without quotas.
  Catalog(Store& store, const Clock& clock, const std::vector<Stream*>& configured, bool with_quotas);

  [[nodiscard]] const std::map<std::string, EmbeddedStream*, std::less<>>& streams() const { return streams_; }
  /// Whether the config has a remote stream of this name.
  [[nodiscard]] bool is_remote(std::string_view name) const { return remote_.contains(name); }

  /// The stream exists once the store has next committed. Throws Error.
  void create(const std::string& name, std::optional<uint32_t> shards);
  /// For one that is not in the config. Throws Error.
  void erase(const std::string& name);

 private:
  struct Made {
    Made(const std::string& name, const Clock& clock) : reporter("stream:" + name, "stream", "embedded", clock) {}

    Reporter reporter;
    EmbeddedStream stream;
  };

  Store& store_;
  const Clock& clock_;
  const bool with_quotas_;
  std::map<std::string, EmbeddedStream*, std::less<>> streams_;
  std::set<std::string, std::less<>> remote_;
  std::map<std::string, std::unique_ptr<Made>> made_;
};

}  // namespace lagline
