#pragma once

#include <string_view>

namespace lagline::ruby {

constexpr std::string_view kWhatCanChange =
    "only record, and a variable that starts as [...] or {...}, can be changed in place";

/// The method that gives an array with more items. User code cannot call it, because Ruby has only the mutating form.
constexpr std::string_view kWithItems = "<<";

/// A method that changes its receiver.
struct MutatingMethod {
  std::string_view name;
  std::string_view copying;  // the method that gives a changed copy instead
  bool nil_if_unchanged = false;
};

/// Null if `name` is no such method.
const MutatingMethod* find_mutating_method(std::string_view name);

}  // namespace lagline::ruby
