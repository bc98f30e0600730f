#pragma once

#include <string>
#include <vector>

#include "formats/ruby/lexer.h"
#include "formats/ruby/runtime/nodes.h"

namespace lagline::ruby {

/// Only code that prepares may assign to @variables.
enum class Purpose { Evaluate, Prepare };

/// Knows what each name means at the point that the parser has reached. Throws Error for one that means nothing.
class Names {
 public:
  /// Ruby changes a value for all who refer to it. Here that can be matched only where it is plain who they are.
  enum class Role {
    Plain,   // its value may be shared, so it cannot be changed
    Own,     // it holds an array or a hash that the code has just made
    Record,  // another name for `record`
  };

  Names(const Scope& scope, Purpose purpose) : scope_(scope), purpose_(purpose) {}

  [[nodiscard]] bool is_record(const Token& name) const;
  /// The slot of a local with the role Own.
  [[nodiscard]] std::optional<size_t> own_slot(const Token& name) const;
  /// A variable or a constant.
  NodePtr read(const Token& name);
  /// Whether `name` calls a method with no receiver, as rand and Integer(x) do.
  [[nodiscard]] bool is_function(const Token& name, bool before_bracket) const;

  /// Makes `name` a local variable, which is nil until it is assigned to.
  void declare(const Token& name, Role role = Role::Plain);
  NodePtr assign(const Token& name, NodePtr value);

  /// Evaluates `value` once, in a statement added to `prologue`, and returns a node that reads the result.
  NodePtr remember(NodePtr value, Nodes& prologue);

  /// Returns the block's first slot.
  size_t open_block();
  /// Adds a local that hides any other of its name, and returns a node that reads it.
  NodePtr add_parameter(const std::string& name, TypeSet type, Role role = Role::Plain);
  /// Forgets the block's names, and returns how many slots it has.
  size_t close_block(size_t first_slot);

  [[nodiscard]] size_t local_count() const { return locals_.size(); }
  [[nodiscard]] bool reads_last_match() const { return reads_last_match_; }
  [[nodiscard]] std::map<std::string, size_t> instance_slots() const;

 private:
  struct Local {
    std::string name;
    TypeSet type;  // of all that the code so far assigns to it
    Role role = Role::Plain;
    bool is_parameter = false;
  };

  [[nodiscard]] const Variable* find_variable(std::string_view name) const;
  [[nodiscard]] std::optional<size_t> slot_of(std::string_view name) const;
  NodePtr read_global(const Token& name);
  [[nodiscard]] NodePtr read_prepared(const Token& name) const;

  const Scope& scope_;
  Purpose purpose_;
  std::vector<Local> locals_;
  int open_blocks_ = 0;
  bool reads_last_match_ = false;
};

}  // namespace lagline::ruby
