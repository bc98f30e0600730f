#include "formats/field_selection.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {

FieldSelection FieldSelection::all() {
  FieldSelection selection;
  selection.all_ = true;
  return selection;
}

void FieldSelection::add(std::string_view key) {
  initials_by_length_[key.size() % kLengths] |= initial_bit(key);
  if (std::ranges::find(keys_, key) == keys_.end()) keys_.emplace_back(key);
}

FieldSelection::Match FieldSelection::match_by_name(std::string_view key) const {
  Match best = Match::None;
  for (const std::string& wanted : keys_) {
    if (wanted.size() != key.size()) continue;
    if (wanted == key) return Match::Exact;
    if (equal_ignoring_case(wanted, key)) best = Match::InOtherCase;
  }
  return best;
}

}  // namespace lagline
