#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// Appends `bytes` as one zstd frame. Concatenated frames are a valid zstd file.
void append_zstd(std::string& out, std::string_view bytes);

}  // namespace lagline
