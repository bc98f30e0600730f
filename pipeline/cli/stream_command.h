#pragma once

#include <string>

#include "pipeline/cli/cat_command.h"

namespace lagline {

/// `lagline stream`: looks into embedded streams as of their last commit, whether or not a daemon is using them.
/// `cat` also reads a Kafka stream.
struct StreamCommand {
  enum class Action { List, Describe, Cat, Verify };

  Action action = Action::List;
  std::string name;  // empty for every stream
  CatCommand cat;

  /// Throws Error, also when it finds damage.
  void run(const Topology& topology) const;
};

}  // namespace lagline
