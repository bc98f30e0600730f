#pragma once

#include "formats/ruby/lexer.h"
#include "formats/ruby/nodes.h"

namespace lagline::ruby {

struct Program {
  NodePtr root;
  size_t local_count = 0;
};

/// Builds the tree for `tokens`, settling every name and method on the way. Throws Error.
Program parse(std::vector<Token> tokens, std::span<const Variable> variables);

}  // namespace lagline::ruby
