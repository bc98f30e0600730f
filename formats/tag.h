#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace lagline {

/// The length limit for a tag received from a client.
constexpr size_t kLongestTag = 1024;

/// The part of a tag at `index`, which counts from the end if it is negative.
inline std::optional<std::string_view> tag_part(std::string_view tag, int64_t index) {
  if (index < 0) index += std::ranges::count(tag, '.') + 1;
  for (; index > 0 && tag.find('.') != std::string_view::npos; --index) tag.remove_prefix(tag.find('.') + 1);
  return index == 0 ? std::optional(tag.substr(0, tag.find('.'))) : std::nullopt;
}

}  // namespace lagline
