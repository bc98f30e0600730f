#pragma once

#include <string>
#include <vector>

#include "pipeline/ruby/lexer.h"
#include "pipeline/ruby/runtime/nodes.h"

namespace lagline::ruby {

/// Only code run by prepare() may assign to @variables.
enum class CodeKind { Evaluate, Prepare };

/// The symbol table: what each name means at the parser's current position. Throws Error for an unknown name.
class Names {
 public:
  /// In Ruby, a change to a value is seen through every reference to it. Here that works only where all the
  /// references are known.
  enum class Role {
    Plain,   // its value may be shared, so it cannot be changed
    Own,     // it holds an array or a hash that the code has just made
    Record,  // another name for `record`
  };

  Names(const Scope& scope, CodeKind purpose) : scope_(scope), purpose_(purpose) {}

  [[nodiscard]] bool is_record(const Token& name) const;
  /// The slot of a local with the role Own.
  [[nodiscard]] std::optional<size_t> own_slot(const Token& name) const;
  /// A variable or a constant.
  NodePtr read(const Token& name);
  [[nodiscard]] bool is_variable(std::string_view name) const { return slot_of(name) || find_variable(name); }
  [[nodiscard]] bool runs_once() const { return scope_.runs_once; }
  /// Whether `name` calls a method with no receiver, as rand and Integer(x) do.
  [[nodiscard]] bool is_function(const Token& name, bool before_bracket) const;

  /// Makes `name` a local variable, which is nil until it is assigned to.
  void declare(const Token& name, Role role = Role::Plain);
  /// Assigns what a group captured to the local of its name, which hides any variable of the caller's.
  NodePtr assign_capture(const Token& name, NodePtr value);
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
  NodePtr read_constant(const Token& name) const;
  NodePtr read_global(const Token& name);
  [[nodiscard]] NodePtr read_prepared(const Token& name) const;

  const Scope& scope_;
  CodeKind purpose_;
  std::vector<Local> locals_;
  int open_blocks_ = 0;
  bool reads_last_match_ = false;
};

}  // namespace lagline::ruby
