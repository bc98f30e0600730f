#include "pipeline/ruby/methods/changes.h"

#include <algorithm>
#include <array>

namespace lagline::ruby {
namespace {

constexpr auto kChanges = std::to_array<MutatingMethod>({
    {"push", kWithItems},
    {"append", kWithItems},
    {"concat", "+"},
    {"merge!", "merge"},
    {"update", "merge"},
    {"delete_if", "reject"},
    {"keep_if", "select"},
    {"map!", "map"},
    {"sort!", "sort"},
    {"transform_keys!", "transform_keys"},
    {"transform_values!", "transform_values"},
    {"reject!", "reject", true},
    {"select!", "select", true},
    {"compact!", "compact", true},
    {"uniq!", "uniq", true},
    {"sub!", "sub", true},
    {"gsub!", "gsub", true},
    {"strip!", "strip", true},
    {"chomp!", "chomp", true},
    {"downcase!", "downcase", true},
    {"upcase!", "upcase", true},
});

}  // namespace

const MutatingMethod* find_mutating_method(std::string_view name) {
  const auto* found = std::ranges::find(kChanges, name, &MutatingMethod::name);
  return found == kChanges.end() ? nullptr : found;
}

}  // namespace lagline::ruby
