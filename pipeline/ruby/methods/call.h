#pragma once

#include <string>

#include "pipeline/ruby/runtime/nodes.h"

namespace lagline::ruby {

/// A method's name, and where the code has it.
struct CallSite {
  std::string name;
  Location at;
  bool skips_nil = false;      // written with &.
  std::vector<size_t> splats;  // the arguments that are written with *
};

namespace node {

/// Throws Error if no type that `receiver` may have takes such a call.
NodePtr call(NodePtr receiver, const CallSite& site, Nodes arguments, const BlockCode& block = {});

}  // namespace node
}  // namespace lagline::ruby
