#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace lagline {

struct ZoneName {
  std::string_view abbreviation;
  int16_t offset_minutes;
  std::string_view full_name;
};

/// The names that Java's patterns read and print. Where one is ambiguous (CST, IST) it means what Ruby takes it for.
std::span<const ZoneName> common_zone_names();

/// The offset, in seconds, of a name that Ruby knows, in lower case: ict, the military a, or the w. europe of Windows.
std::optional<int32_t> offset_of_zone_name(std::string_view name);

}  // namespace lagline
