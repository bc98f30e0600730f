#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// Appends `bytes` as one gzip member. Concatenated members are a valid gzip file.
void append_gzip(std::string& out, std::string_view bytes);
/// `level` goes from 1, the quickest, to 9.
void append_gzip_at_level(std::string& out, std::string_view bytes, int level);
void append_zlib(std::string& out, std::string_view bytes);

}  // namespace lagline
