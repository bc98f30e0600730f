#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/ruby/variables.h"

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

/// A method's name, and where the code has it.
struct CallSite {
  std::string name;
  Location at;
  bool skips_nil = false;  // written with &.
};

/// One function for each kind of node. They throw Error for a misuse that is plain at load.
namespace node {

/// `object` must view nothing.
NodePtr literal(const Object& object);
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

NodePtr sequence(Nodes statements);
NodePtr conditional(NodePtr condition, NodePtr then, NodePtr otherwise);
NodePtr either(NodePtr left, NodePtr right);
NodePtr both(NodePtr left, NodePtr right);
NodePtr rescue(NodePtr body, NodePtr fallback);

NodePtr call(NodePtr receiver, const CallSite& site, Nodes arguments);

/// The record itself rather than a copy, which is safe only as the receiver of a call.
NodePtr record_view();
/// record[path[0]][path[1]]... = value
NodePtr set_field(Nodes path, NodePtr value, const Location& at);
/// record[path[0]]....delete(path.back())
NodePtr delete_field(Nodes path, const Location& at);

}  // namespace node
}  // namespace lagline::ruby
