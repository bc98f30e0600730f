#pragma once

#include "pipeline/ruby/methods/changes.h"
#include "pipeline/ruby/names.h"

namespace lagline::ruby {

/// An assignment target: the record or a local variable, and the [a][b]... after it.
///
/// Values never change, since other records may share them. So a change copies the containers on its path.
class Place {
 public:
  /// The record.
  Place();
  Place(size_t slot, NodePtr local) : slot_(slot), root_(std::move(local)) {}

  void descend(NodePtr key, const Location& at);
  /// Makes `prologue` evaluate the keys, so that reading and then changing the place evaluates them once.
  void remember_keys(Names& names, Nodes& prologue);

  [[nodiscard]] bool is_whole_record() const { return !slot_ && keys_.empty(); }

  /// For the whole record this is a view rather than a copy, which is safe only as the receiver of a call.
  [[nodiscard]] NodePtr read() const;
  [[nodiscard]] NodePtr assign(NodePtr value, const Location& at) const;
  /// `copy` is the result of the change's copying method.
  [[nodiscard]] NodePtr change(NodePtr copy, const MutatingMethod& how, const Location& at) const;
  [[nodiscard]] NodePtr erase(NodePtr key, const Location& at) const;

 private:
  std::optional<size_t> slot_;
  NodePtr root_;
  Nodes keys_;
  std::vector<Location> brackets_;
};

}  // namespace lagline::ruby
