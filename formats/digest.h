#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// The 16 bytes, for the formats that use MD5 as a checksum.
std::string md5_of(std::string_view bytes);

}  // namespace lagline
