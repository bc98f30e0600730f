#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace lagline {

/// Whether a file starts as gzip, zstd, xz, lz4, zip or bzip2 do.
inline bool starts_as_compressed(std::string_view start) {
  constexpr std::array<std::string_view, 5> kMagic{"\x1F\x8B", "\x28\xB5\x2F\xFD", "\xFD\x37zXZ", "\x04\x22\x4D\x18",
                                                   "PK\x03\x04"};
  if (start.starts_with("BZh") && start.size() > 4) return start.substr(4).starts_with("1AY&SY");
  return std::ranges::any_of(kMagic, [&](std::string_view magic) { return start.starts_with(magic); });
}

}  // namespace lagline
