#pragma once

#include "formats/ruby/names.h"

namespace lagline::ruby {

struct Program {
  NodePtr root;
  size_t local_count = 0;
  bool reads_last_match = false;
  std::map<std::string, size_t> instance_slots;  // the locals that are @variables
};

/// Builds the tree for `tokens`, settling every name and method on the way. Throws Error.
Program parse(std::vector<Token> tokens, const Scope& scope, Purpose purpose);

}  // namespace lagline::ruby
