#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pipeline/ruby/runtime/variables.h"

namespace lagline::ruby {

/// One piece of compiled code. A node never changes once it is made, so threads and parents may share it.
class Node {
 public:
  explicit Node(TypeSet type) : type_(type) {}
  Node(const Node&) = delete;
  virtual ~Node() = default;

  [[nodiscard]] TypeSet type() const { return type_; }
  /// The node's value, if it is a literal.
  [[nodiscard]] virtual const Object* literal() const { return nullptr; }
  /// Throws Error where Ruby would raise.
  virtual Object evaluate(const Context& context) const = 0;

 private:
  TypeSet type_;
};

using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;

/// A node that runs `evaluate`, whose captures are its children.
template <class Evaluate>
NodePtr make_node(TypeSet type, Evaluate evaluate) {
  class Closure final : public Node {
   public:
    Closure(TypeSet result, Evaluate body) : Node(result), body_(std::move(body)) {}
    Object evaluate(const Context& context) const override { return body_(context); }

   private:
    Evaluate body_;
  };
  return std::make_shared<Closure>(type, std::move(evaluate));
}

std::span<const Value> evaluate_each(const Nodes& nodes, const Context& context);

/// A block as the code has it. Its parameters, and then its other locals, lie in consecutive slots.
struct BlockCode {
  NodePtr body;  // null for a call with no block
  size_t first_slot = 0;
  size_t slot_count = 0;
  size_t parameter_count = 0;
  bool changes_last_parameter = false;
};

/// A block as a method is given it. Calling it throws Error where Ruby would raise.
class Block {
 public:
  Block(const BlockCode& code, const Context& context)
      : code_(code), context_(context), bytes_before_(context.arena().bytes_held()) {}

  /// An Array is spread over the parameters if there are several.
  Object operator()(const Object& argument) const;
  Object operator()(const Object& first, const Object& second) const;
  Object run(std::span<const Object> arguments) const;
  /// The block's last argument, with the changes that the latest iteration made to it.
  [[nodiscard]] Object after_changes(const Object& last_argument) const;

 private:
  [[nodiscard]] std::span<Object> locals() const { return context_.locals.subspan(code_.first_slot, code_.slot_count); }
  void start_round() const;

  const BlockCode& code_;
  const Context& context_;
  size_t bytes_before_;
};

/// One function for each kind of node. They throw Error for a misuse that can be detected at load.
namespace node {

/// `object` must view nothing that does not last as long as `viewed`.
NodePtr literal(const Object& object, std::shared_ptr<const void> prepared_code = nullptr);
NodePtr string(std::string text);
NodePtr regexp(Regex regex);
NodePtr strftime_format(std::string_view format);
NodePtr strptime_format(std::string_view format);

NodePtr interpolation(Nodes parts);
NodePtr array(Nodes items);
NodePtr hash(Nodes keys, Nodes values);
NodePtr range(NodePtr first, NodePtr last, bool excludes_last);

NodePtr variable(const Variable& variable);
NodePtr local(size_t slot, TypeSet type);
NodePtr set_local(size_t slot, NodePtr value);
NodePtr last_match();
/// What the variable at `index` gets in `a, b = source`.
NodePtr destructured(NodePtr source, size_t index);

NodePtr sequence(Nodes statements);
NodePtr conditional(NodePtr condition, NodePtr then, NodePtr otherwise);
NodePtr either(NodePtr left, NodePtr right);
NodePtr both(NodePtr left, NodePtr right);
/// Throws `error` when it is reached. No `rescue` catches that, because the code may be valid in real Ruby.
NodePtr unsupported(const Error& error);
NodePtr rescue(NodePtr body, NodePtr fallback, std::optional<size_t> error_slot = std::nullopt);

}  // namespace node
}  // namespace lagline::ruby
