#pragma once

#include <memory>
#include <string_view>

#include "formats/ruby/variables.h"

namespace lagline::ruby {

class Node;
struct Token;

/// Code in the subset of Ruby that docs/ruby.md describes, compiled. Any thread may evaluate it.
class Expression {
 public:
  /// Throws Error, at its place counted from `at`, for whatever the subset lacks.
  Expression(std::string_view code, const Location& at, const Scope& scope);

  /// Throws Error where Ruby would raise, and may have changed `record` by then.
  ///
  /// The result, and whatever the code put in the record, may view the record's arena, the host and this expression.
  Value evaluate(Record& record, std::string_view tag) const;

 private:
  friend class Template;
  Expression(std::vector<Token> tokens, const Location& at, const Scope& scope);

  std::shared_ptr<const Node> root_;
  size_t local_count_ = 0;
  World world_;
  Location at_;
};

/// A config value that may hold ${...}. Without one it is plain text, and one that is the whole value keeps its type.
/// Anything else reads as a double-quoted string of Ruby.
class Template : public Expression {
 public:
  Template(std::string_view text, const Location& at, const Scope& scope);
};

}  // namespace lagline::ruby
