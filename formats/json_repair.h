#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// Writes `text` to `out`, repairing the errors that programs make when they build JSON without a library. Returns the
/// number of repairs. The result may still be invalid JSON. It takes linear time.
///
/// | Fault                                   | Becomes                          |
/// | half of a surrogate pair                | U+FFFD                           |
/// | \xC3, as nginx escapes a byte           | that byte                        |
/// | an unknown escape, as in C:\Users\new   | each backslash of that string    |
/// | a backslash that ends a string          | the same                         |
/// | a bare quote within a value             | that quote                       |
/// | a raw control character in a string     | that character                   |
/// | a value that is no JSON: - or 0.1, 0.2  | that text                        |
/// | a field or an item without a value      | null                             |
/// | a comma before } or ]                   | nothing                          |
size_t repair_json(std::string_view text, std::string& out);

}  // namespace lagline
