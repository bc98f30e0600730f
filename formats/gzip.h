#pragma once

#include <string>
#include <string_view>

#include "formats/error.h"

namespace lagline {

/// Appends `bytes` as one gzip member. Members in a row are a valid gzip file.
void append_gzip(std::string& out, std::string_view bytes);
void append_zlib(std::string& out, std::string_view bytes);

constexpr Failure kUnpacksTooLarge{"it unpacks to more than the size limit"};

/// Appends what `packed` holds, and returns its size. `packed` is any number of gzip members or zlib streams, which
/// are what HTTP calls deflate. Beyond `limit` bytes it gives up with kUnpacksTooLarge. A failure leaves `out` as it
/// was.
Result<size_t> append_inflated(std::string& out, std::string_view packed, size_t limit);

}  // namespace lagline
