#pragma once

// CBOR as AWS's services speak it, under the type application/x-amz-cbor-1.1.

#include <string>
#include <string_view>

#include "formats/error.h"
#include "formats/value.h"

namespace lagline {

/// The one item in `bytes`. The result points into `bytes` and `arena`. Byte strings become text, tags are left out,
/// and keys must be strings. It refuses more than kMaxValues, or nesting beyond kMaxNesting.
Result<Value> read_cbor(std::string_view bytes, Arena& arena);

/// Text under `bytes_key` becomes a byte string. In any other, each byte that is not UTF-8 becomes U+FFFD. A time is
/// tag 1 over milliseconds, where the standard has seconds.
std::string to_cbor(const Value& value, std::string_view bytes_key);

}  // namespace lagline
