#pragma once

#include <optional>
#include <string>

#include "pipeline/engine/topology.h"

namespace lagline {

/// `lagline stream`: looks into embedded streams as of their last commit, whether or not a daemon is using them.
/// `cat` also reads a Kafka stream.
struct StreamCommand {
  enum class Action { List, Describe, Cat, Verify };

  Action action = Action::List;
  std::string name;               // empty for every stream
  std::optional<uint32_t> shard;  // for Cat
  bool with_metadata = false;     // for Cat

  /// Throws Error, also when it finds damage.
  void run(const Topology& topology) const;
};

}  // namespace lagline
