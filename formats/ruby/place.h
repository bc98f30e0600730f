#pragma once

#include "formats/ruby/names.h"

namespace lagline::ruby {

constexpr std::string_view kWhatCanChange =
    "only record, and a variable that starts as [...] or {...}, can be changed in place";

/// The method that gives an array with more items. No code can spell it, as Ruby has it only as a Change.
constexpr std::string_view kWithItems = "<<";

/// A method that changes its receiver.
struct Change {
  std::string_view name;
  std::string_view copying;  // the method that gives a changed copy instead
  bool nil_if_unchanged = false;
};

/// Null if `name` is no such method.
const Change* find_change(std::string_view name);

/// Somewhere that code can change: the record or a local variable, and the [a][b]... after it.
///
/// Values never change, since other records may share them. So a change copies the containers on its path.
class Place {
 public:
  /// The record.
  Place();
  Place(size_t slot, NodePtr local) : slot_(slot), root_(std::move(local)) {}

  void descend(NodePtr key, const Location& at);
  /// Has `prologue` evaluate the keys, so that reading and then changing the place evaluates them once.
  void remember_keys(Names& names, Nodes& prologue);

  [[nodiscard]] bool is_whole_record() const { return !slot_ && keys_.empty(); }

  /// For the whole record this is a view rather than a copy, which is safe only as the receiver of a call.
  [[nodiscard]] NodePtr read() const;
  [[nodiscard]] NodePtr assign(NodePtr value, const Location& at) const;
  /// `copy` is the result of the change's copying method.
  [[nodiscard]] NodePtr change(NodePtr copy, const Change& how, const Location& at) const;
  [[nodiscard]] NodePtr erase(NodePtr key, const Location& at) const;

 private:
  std::optional<size_t> slot_;
  NodePtr root_;
  Nodes keys_;
  std::vector<Location> brackets_;
};

}  // namespace lagline::ruby
