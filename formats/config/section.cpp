#include "formats/config/section.h"

#include <algorithm>

namespace lagline {

const Parameter* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(parameters, key, &Parameter::key);
  return found == parameters.end() || found->is_unset ? nullptr : &*found;
}

const Section* Section::find_section(std::string_view section_name) const {
  const auto found = std::ranges::find(sections, section_name, &Section::name);
  return found == sections.end() ? nullptr : &*found;
}

void Section::set(Parameter parameter) {
  const auto found = std::ranges::find(parameters, parameter.key, &Parameter::key);
  (found == parameters.end() ? parameters.emplace_back() : *found) = std::move(parameter);
}

}  // namespace lagline
