#pragma once

#include <string>
#include <vector>

#include "formats/ruby/lexer.h"
#include "formats/ruby/nodes.h"

namespace lagline::ruby {

/// Knows what each name means at the point that the parser has reached. Throws Error for one that means nothing.
class Names {
 public:
  explicit Names(std::span<const Variable> variables) : variables_(variables) {}

  [[nodiscard]] bool is_record(const Token& name) const;
  /// A variable or a constant.
  [[nodiscard]] NodePtr read(const Token& name) const;
  /// Whether `name` calls a method with no receiver, as rand does.
  [[nodiscard]] bool is_function(const Token& name) const;

  /// Makes `name` a local variable, which is nil until it is assigned to.
  void declare(const Token& name);
  NodePtr assign(const Token& name, NodePtr value);

  /// Evaluates `value` once, in a statement added to `prologue`, and returns a node that reads the result.
  NodePtr remember(NodePtr value, Nodes& prologue);

  [[nodiscard]] size_t local_count() const { return locals_.size(); }

 private:
  struct Local {
    std::string name;
    TypeSet type;  // of all that the code so far assigns to it
  };

  [[nodiscard]] const Variable* find_variable(std::string_view name) const;
  /// local_count() if there is none.
  [[nodiscard]] size_t slot_of(std::string_view name) const;

  std::span<const Variable> variables_;
  std::vector<Local> locals_;
};

}  // namespace lagline::ruby
