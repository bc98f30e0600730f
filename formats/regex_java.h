#pragma once

#include <string>
#include <string_view>

namespace lagline {

/// Rewrites a Java pattern for PCRE2. Malformed parts are left for PCRE2 to refuse.
std::string translate_java_pattern(std::string_view pattern);

}  // namespace lagline
